import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { StartError } from '#libs/common';
import { loadToolsModule } from './load-tools.js';

const dir = mkdtempSync(join(tmpdir(), 'steerq tools-'));
afterAll(() => rmSync(dir, { recursive: true }));

function writeModule(source) {
  const path = join(dir, `${randomUUID()}.mjs`);
  writeFileSync(path, source);
  return path;
}

test('loads tools as written, so a method keeps its object', async () => {
  const { tools } = await loadToolsModule(
    writeModule('export default [{ name: "a", n: 7, execute() { return this.n; } }]'),
  );
  expect(tools.map((tool) => [tool.name, tool.execute()])).toEqual([['a', 7]]);
});

const createToolSource = (fields) => `export default [{ name: "a", execute() {}, ${fields} }]`;

test.each([
  ['throw new Error("no database")', /^Cannot load tools.module .*: no database$/],
  ['export const tools = []', /must default-export an array of tools\.$/],
  ['export default []; export const instructions = "Be brief."', /^"instructions" in .* must be a function\.$/],
  ['export default [null]', /^Bad tool number 1 in .*: Invalid input: expected object, received null$/],
  [createToolSource('name: "a b"'), /^Bad tool "a b" in .*: name: expected 1 to 64 letters/],
  [createToolSource('execute: 1'), /^Bad tool "a" in .*: execute: expected a function$/],
  [createToolSource('idempotent: "false"'), /: idempotent: Invalid input: expected boolean/],
  [createToolSource('inputSchema: {}'), /: inputSchema: call this key "parameters"$/],
  [createToolSource('parameters: { type: "string" }'), /: parameters.type: Invalid input: expected "object"$/],
  [createToolSource('parameters: { "~standard": {} }'), /: parameters: expected a JSON Schema/],
  [
    createToolSource('parameters: { properties: { q: { type: "text" } } }'),
    /: parameters: schema is invalid: .*q\/type/,
  ],
  [createToolSource('}, { name: "a", execute() {}'), /^Bad tool "a" in .*: another tool has the same name$/],
])('refuses %s', async (source, message) => {
  const loading = loadToolsModule(writeModule(source));
  await expect(loading).rejects.toThrow(StartError);
  await expect(loading).rejects.toThrow(message);
});
