import { parseJson } from './parse-json.js';

const PREFIXES = [0, 254, 255, 256, 1000].map((length) => 'x'.repeat(length));
const parseValue = (value) => parseJson(Buffer.from(JSON.stringify(value)));

describe.each(['', '"', '\\', '\\"'])('after a string of any length that ends in %j', (suffix) => {
  it('counts the nesting that follows it', () => {
    const nested = JSON.parse('['.repeat(32) + ']'.repeat(32));
    for (const prefix of PREFIXES) expect(() => parseValue([prefix + suffix, nested])).toThrow('32 levels deep');
  });

  it('does not count brackets that continue it', () => {
    const texts = PREFIXES.map((prefix) => prefix + suffix + '['.repeat(40));
    expect(parseValue(texts)).toEqual(texts);
  });
});
