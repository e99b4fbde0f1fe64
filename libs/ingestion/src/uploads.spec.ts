import { AttachmentDto } from './dto/attachment.dto.js';
import { MAX_FILES, validateUploads } from './uploads.js';
import { parseDto } from './validation/parse-dto.js';

const LIMITS = { fileBytes: 4, messageBytes: 6 };
const ABC_SHA256 = 'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad';

const createUpload = (text) => ({ mediaType: 'Text/Plain; charset=utf-8', data: Buffer.from(text) });

describe('validateUploads', () => {
  it('stores identical files once, under their SHA-256', () => {
    const { attachments, files } = validateUploads([createUpload('abc'), createUpload('abc')], LIMITS);
    const attachment = { id: ABC_SHA256, mediaType: 'text/plain', size: 3 };
    expect(attachments).toEqual([attachment, attachment]);
    expect([...files]).toEqual([[ABC_SHA256, Buffer.from('abc')]]);
  });

  it.each([
    [['a', 'abcde'], 'attachments[1] has 5 bytes; the limit is 4 (limits.attachments.fileBytes).'],
    [['abcd', 'abc'], 'The message has 7 bytes; the limit is 6 (limits.attachments.messageBytes).'],
    [Array(MAX_FILES + 1).fill(''), 'A message may have at most 20 files.'],
  ])('rejects %j', (texts, message) => {
    expect(() => validateUploads(texts.map(createUpload), LIMITS)).toThrow(
      expect.objectContaining({ code: 'too-large', message }),
    );
  });
});

describe('AttachmentDto', () => {
  const parseData = (data) => parseDto(AttachmentDto, { mediaType: 'image/png', data }).data;

  it.each(['+/8=', '-_8', '+/\r\n8=\n'])('decodes %j', (data) => {
    expect([...parseData(data)]).toEqual([0xfb, 0xff]);
  });

  it.each(['', 'YQ==YQ==', 'https://example.com/a.png', 7])('rejects %j', (data) => {
    expect(() => parseData(data)).toThrow("data must be the file's bytes in base64");
  });
});
