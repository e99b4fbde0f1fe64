import { FileLoader } from './file-loader.js';

const MIB = 1024 * 1024;
const createEntry = (id, size) => ({ role: 'user', text: id, attachments: [{ id, mediaType: 'image/png', size }] });

it('loads the newest files within the limits, notes why others are omitted, and reads each once', async () => {
  const reads = [];
  const getAttachment = async (id) => (reads.push(id), id === 'gone' ? undefined : Buffer.from('bytes'));
  const loader = new FileLoader({ getAttachment });
  const history = [createEntry('old', 10 * MIB), createEntry('gone', MIB), createEntry('new', 10 * MIB)];
  await loader.loadAttachments(history);

  expect(await loader.loadAttachments(history)).toEqual([
    { role: 'user', text: 'old\n\n[These files are no longer shown.]' },
    { role: 'user', text: 'gone\n\n[The file "image/png" has been deleted.]' },
    { role: 'user', text: 'new', files: [{ mediaType: 'image/png', base64: 'Ynl0ZXM=' }] },
  ]);
  expect(reads).toEqual(['new', 'gone']);
});
