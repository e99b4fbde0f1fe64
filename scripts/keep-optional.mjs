// Makes the optional peers plain dependencies, so that the image keeps every provider and platform when it is pruned.
import { readFileSync, writeFileSync } from 'node:fs';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
for (const [name, range] of Object.entries(manifest.peerDependencies)) {
  // Only a page's types need it.
  if (name === 'ai') continue;
  manifest.dependencies[name] = range;
  for (const list of ['devDependencies', 'peerDependencies', 'peerDependenciesMeta']) delete manifest[list][name];
}
writeFileSync('package.json', JSON.stringify(manifest, undefined, 2));
