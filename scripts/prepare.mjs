// npm runs this on every install in the checkout, where there is nothing to do: `npm start` builds what it needs.
// It also runs it in the clone that it makes when another project installs steerq from git, and packs what it finds.
import { realpathSync } from 'node:fs';

const { npm_config_local_prefix: project = '.', npm_config_global: global } = process.env;

if (realpathSync(project) !== realpathSync('.')) {
  if (global === 'true') {
    console.error('npm cannot build steerq for a global install. Run "npm pack" in a clone, and install that tarball.');
    process.exit(1);
  }
  await import('./ready.mjs');
}
