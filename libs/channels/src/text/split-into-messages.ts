import { createPlainText, sliceRichText, type MessageFormatter, type RichText } from './rich-text.js';

const MAX_PARTS = 100;
const TRUNCATION_NOTICE = `The answer goes on, but a chat gets at most ${MAX_PARTS} messages of it.`;
const SEPARATORS = ['\n\n', '\n', ' '];
const graphemeSegmenter = new Intl.Segmenter();

/** Yields the rendered messages. Formatting that spans a split point, such as a code block, continues in the next one. */
export function* splitIntoMessages<Rendered>(
  richText: RichText,
  formatter: MessageFormatter<Rendered>,
): Generator<Rendered> {
  for (let from = 0, partCount = 0; from < richText.text.length;) {
    if (partCount === MAX_PARTS) return yield formatter.renderText(createPlainText(TRUNCATION_NOTICE));
    // Looks far enough ahead to tell whether a code block would fit in the next message.
    const { part, rendered, consumedLength } = renderFirstPart(
      sliceRichText(richText, from, from + 2 * formatter.maxSize + 1),
      formatter,
    );
    from += consumedLength;
    if (part.text.trim() === '') continue;
    partCount++;
    yield rendered;
  }
}

/** The size of markup and escapes is known only after rendering, so the part shrinks until it fits. */
function renderFirstPart<Rendered>(
  richText: RichText,
  formatter: MessageFormatter<Rendered>,
): { part: RichText; rendered: Rendered; consumedLength: number } {
  const { maxSize } = formatter;
  for (let maxLength = maxSize; ;) {
    const [end, consumedLength] = findSplitPoint(richText, maxLength);
    const part = sliceRichText(richText, 0, end);
    const rendered = formatter.renderText(part);
    const size = formatter.getSize(rendered);
    if (size <= maxSize || maxLength === 1) return { part, rendered, consumedLength };
    maxLength = Math.max(1, Math.min(maxLength - 1, Math.floor((end * maxSize) / size)));
  }
}

/** Where a first part of at most `maxLength` units ends, and where the next starts. */
function findSplitPoint({ text, marks }: RichText, maxLength: number): [end: number, next: number] {
  if (maxLength >= text.length) return [text.length, text.length];

  // A code block that fits in a message of its own is not split.
  const block = marks.find(({ kind, start, end }) => kind === 'block' && start < maxLength && maxLength < end);
  if (block && block.start > 0 && block.end - block.start <= maxLength) {
    return [text.slice(0, block.start).trimEnd().length, block.start];
  }

  for (const separator of SEPARATORS) {
    const index = text.lastIndexOf(separator, maxLength);
    if (index > maxLength / 2) return [index, index + separator.length];
  }
  // A grapheme with many combining marks can exceed a message. It is then split between code points.
  const graphemeStart = graphemeSegmenter.segment(text).containing(maxLength)!.index;
  const end = graphemeStart || (text.codePointAt(maxLength - 1)! > 0xffff ? maxLength - 1 || 2 : maxLength);
  return [end, end];
}
