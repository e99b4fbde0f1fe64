import { HistoryWithFiles } from './history-with-files.js';

const MIB = 1024 * 1024;
const FILES = [{ mediaType: 'image/png', base64: 'Ynl0ZXM=' }];
const REPLY = { role: 'assistant', text: 'reply', toolCalls: [] };

const createImages = (id) => [{ id, mediaType: 'image/png', size: 9 * MIB }];
const createUserEntry = (id) => ({ role: 'user', text: id, attachments: createImages(id) });
const createToolEntry = (id) => ({ role: 'tool', name: 'draw', result: { text: id, images: createImages(id) } });
const createHistory = () => new HistoryWithFiles({ getAttachment: async () => Buffer.from('bytes') });

it('appends to its previous result while the earlier entries are unchanged', async () => {
  const history = createHistory();
  const entries = [createUserEntry('omitted'), createUserEntry('shown'), createToolEntry('drawn')];
  const first = await history.loadEntries(entries);

  expect(await history.loadEntries([...entries, REPLY])).toBe(first);
  expect(first).toMatchObject([
    { text: 'omitted\n\n[These files are no longer shown.]' },
    { text: 'shown', files: FILES },
    { role: 'tool' },
    { role: 'user', text: '[Images from a result of draw. No user wrote this.]', files: FILES },
    REPLY,
  ]);
});

it.each([
  ['a new file displaces an earlier one', (entries) => [...entries, createUserEntry('C')], [false, true, true]],
  ['the history is shorter', (entries) => entries.slice(0, 1), [true]],
])('returns a new array if %s', async (_name, changeEntries, expectedHasFiles) => {
  const history = createHistory();
  const entries = [createUserEntry('A'), createUserEntry('B')];
  const first = await history.loadEntries(entries);

  const second = await history.loadEntries(changeEntries(entries));

  expect(second.map(({ files }) => !!files)).toEqual(expectedHasFiles);
  expect(first.map(({ text }) => text)).toEqual(['A', 'B']);
});
