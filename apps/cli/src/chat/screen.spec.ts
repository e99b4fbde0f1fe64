import { PassThrough, Writable } from 'node:stream';
import { setImmediate as waitForImmediate } from 'node:timers/promises';
import xterm from '@xterm/headless';
import { Screen } from './screen.js';

const LEFT = '\x1b[D';

/** A screen on a real terminal emulator, 20 columns by 18 rows. */
function openTerminal() {
  process.env.TERM = 'xterm';
  const terminal = new xterm.Terminal({ cols: 20, rows: 18, convertEol: true, allowProposedApi: true });
  const input = Object.assign(new PassThrough(), { isTTY: true });
  const writeToTerminal = (bytes, _, done) => done(terminal.write(bytes));
  const output = Object.assign(new Writable({ write: writeToTerminal }), { isTTY: true, columns: 20, rows: 18 });
  return {
    screen: new Screen({ input, output }),
    typeKeys: async (keys) => {
      input.write(keys);
      await waitForImmediate();
    },
    /** Every row, including the scrollback, with `|` at the cursor. */
    readRows: async () => {
      await new Promise((done) => terminal.write('', done));
      const { active } = terminal.buffer;
      const rows = Array.from({ length: active.length }, (_, y) => {
        const row = active.getLine(y).translateToString();
        const hasCursor = y === active.baseY + active.cursorY;
        return (hasCursor ? `${row.slice(0, active.cursorX)}|${row.slice(active.cursorX)}` : row).trimEnd();
      });
      return rows.join('\n').trimEnd().split('\n');
    },
  };
}

test('streamed text and finished lines preserve the input line and the cursor position', async () => {
  const { screen, typeKeys, readRows } = openTerminal();
  await typeKeys('a line that is longer than a row');
  await typeKeys(LEFT.repeat(3));

  screen.printLines(['first'], 'Hel');
  screen.printLines([], 'Hello');
  screen.printLines(['second']);
  expect(await readRows()).toEqual(['first', 'second', 'agent: Hello', '> a line that is lon', 'ger than a |row']);

  screen.printLines(['agent: Hello!'], '');
  expect(await readRows()).toEqual(['first', 'second', 'agent: Hello!', '> a line that is lon', 'ger than a |row']);
});

test.each([0, 5, 17, 18, 19, 38, 5000])(
  'an entered line of %i characters is erased from the screen',
  async (length) => {
    const { screen, typeKeys, readRows } = openTerminal();
    screen.printLines(['above'], 'draft');

    await typeKeys('x'.repeat(length));
    await typeKeys('\r');

    expect((await screen.lines[Symbol.asyncIterator]().next()).value).toBe('x'.repeat(length));
    expect(await readRows()).toEqual(['above', 'agent: draft', '> |']);
  },
);

test.each([
  ['lines', 'a line\n'],
  ['wide characters', '漢字'],
  ['tabs and controls', '\t\x1b[2J\r'],
])('a draft of %s that is larger than the screen is erased completely', async (_, fragment) => {
  const { screen, typeKeys, readRows } = openTerminal();
  screen.printLines(['above']);
  await typeKeys('typing');

  for (let count = 1; count <= 100; count++) screen.printLines([], fragment.repeat(count));
  screen.printLines(['whole'], '');

  expect(await readRows()).toEqual(['above', 'whole', '> typing|']);
});

test('Ctrl-C ends the input and clears the prompt', async () => {
  const { screen, typeKeys, readRows } = openTerminal();
  screen.printLines(['above'], 'draft');

  await typeKeys('half\x03');

  expect((await screen.lines[Symbol.asyncIterator]().next()).done).toBe(true);
  expect(await readRows()).toEqual(['above', '|']);
});
