// Bundles the console into dist/apps/console, with the licences of the packages that end up in it.
import { globSync, readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const OUT = 'dist/apps/console';

export async function buildConsole() {
  const { metafile } = await build({
    entryPoints: ['main.tsx', 'main.css', 'icon.svg'].map((file) => `apps/console/src/${file}`),
    outdir: OUT,
    // Given outright, so that its paths also hold for the libraries that the console imports.
    tsconfig: 'apps/console/tsconfig.json',
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2023',
    loader: { '.svg': 'copy', '.woff2': 'file' },
    metafile: true,
  });
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => /(?<=node_modules\/)(?:@.+?\/)?[^/]+/.exec(path) ?? [],
  );
  const licences = [...new Set(packages)].map(
    (name) => `${name}\n\n${readFileSync(globSync(`node_modules/${name}/LICENSE*`)[0], 'utf8')}`,
  );
  writeFileSync(`${OUT}/licences.txt`, licences.join('\n\n'));
}
