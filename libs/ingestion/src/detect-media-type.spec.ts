import { detectMediaType } from './detect-media-type.js';

test.each([
  ['# Notes ✓', 'application/octet-stream', 'text/plain'],
  ['# Notes', undefined, 'text/plain'],
  ['# Notes', '', 'text/plain'],
  ['BMW sales', 'Binary/Octet-Stream; x=1', 'text/plain'],
  ['%PDF-1.4\n', 'application/x-download', 'application/pdf'],
  [Buffer.from([0xff, 0xd8, 0xff, 1, 2]), undefined, 'image/jpeg'],
  [Buffer.from([1, 0, 2]), undefined, 'application/octet-stream'],
  ['a,b', 'Text/CSV; charset=utf-8', 'text/csv'],
])('%j, declared as %j, is %s', async (content, declaredType, expectedType) => {
  expect(await detectMediaType(Buffer.from(content), declaredType)).toBe(expectedType);
});
