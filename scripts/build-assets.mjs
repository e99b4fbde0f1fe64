// The files in dist/ that are not compiled from TypeScript. The compiled code must be there first.
import { cpSync, writeFileSync } from 'node:fs';

// Its whole package is seven times this size, and brings an install script that reports home.
const SWAGGER_UI = [
  'swagger-ui.css',
  'swagger-ui-bundle.js',
  'swagger-ui-bundle.js.LICENSE.txt',
  'favicon-32x32.png',
  'LICENSE',
  'NOTICE',
];

export async function buildAssets() {
  for (const file of SWAGGER_UI) cpSync(`node_modules/swagger-ui-dist/${file}`, `dist/swagger-ui/${file}`);
  cpSync('apps/cli/templates', 'dist/templates', { recursive: true });
  const { createConfigJsonSchema, JSON_SCHEMA_FILE } = await import('#libs/config');
  writeFileSync(JSON_SCHEMA_FILE, `${JSON.stringify(createConfigJsonSchema(), undefined, 2)}\n`);
  // Imported here, because it loads the compiled code.
  await (await import('./build-openapi.mjs')).buildOpenApi();
}
