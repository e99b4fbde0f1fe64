import MarkdownIt, { type Token } from 'markdown-it';
import { h, type ComponentChild, type VNode } from 'preact';
import { useMemo } from 'preact/hooks';

// Text that exceeds one of these limits is shown verbatim.
const MAX_CHARS = 50_000;
const MAX_TOKENS = 20_000;
const MAX_NESTING = 40;
/** The page has `h1` and `h2` itself. */
const HEADING_LEVEL = 3;

const parser = new MarkdownIt({ html: false, linkify: true, breaks: true, maxNesting: MAX_NESTING });
// A character reference is HTML too, and stays text.
parser.disable('entity');
// Otherwise a file name such as "main.py" becomes a link.
parser.linkify.set({ fuzzyLink: false });
// The parser leaves a link or an image that fails this as text.
parser.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);

/** Builds elements from the parser's tokens, so no HTML is ever interpreted. An image becomes a link. */
export function Markdown({ text }: { text: string }): VNode {
  return useMemo(() => {
    const tokens = parseWithinLimits(text);
    return (
      <div class={tokens ? 'text markdown' : 'text'} dir="auto">
        {tokens ? renderTokens(tokens.values()) : text}
      </div>
    );
  }, [text]);
}

function parseWithinLimits(text: string): Token[] | undefined {
  if (text.length > MAX_CHARS) return undefined;
  const tokens = parser.parse(text, {});
  const exceedsLimit = (list: Token[]): boolean =>
    list.length > MAX_TOKENS ||
    list.some(({ level, children }) => level >= MAX_NESTING - 1 || exceedsLimit(children ?? []));
  return exceedsLimit(tokens) ? undefined : tokens;
}

/** Consumes `tokens` up to the closing token of the current element. */
function renderTokens(tokens: Iterator<Token, undefined>): ComponentChild[] {
  const nodes: ComponentChild[] = [];
  for (let token; (token = tokens.next().value) && token.nesting >= 0;)
    nodes.push(token.nesting > 0 ? renderElement(token, renderTokens(tokens)) : renderLeaf(token));
  return nodes;
}

function renderElement(token: Token, children: ComponentChild[]): ComponentChild {
  switch (token.type) {
    case 'link_open':
      return renderLink(String(token.attrGet('href')), children);
    case 'heading_open':
      return h(token.tag, { 'aria-level': HEADING_LEVEL }, children);
    case 'ordered_list_open':
      return <ol start={Number(token.attrGet('start') ?? 1)}>{children}</ol>;
    case 'table_open':
      return <table tabIndex={0}>{children}</table>;
    case 'th_open':
    case 'td_open':
      return h(token.tag, { 'data-align': String(token.attrGet('style')).split(':')[1] }, children);
    default:
      // A tight list hides its items' paragraphs. `tag` comes from the parser's rules, and never from the text.
      return token.hidden ? children : h(token.tag, null, children);
  }
}

function renderLeaf(token: Token): ComponentChild {
  switch (token.type) {
    case 'inline':
      return renderTokens(token.children!.values());
    case 'code_inline':
      return <code>{token.content}</code>;
    case 'fence':
    case 'code_block':
      return (
        <pre tabIndex={0}>
          <code>{token.content}</code>
        </pre>
      );
    case 'image':
      return renderLink(String(token.attrGet('src')), `Image: ${token.content || token.attrGet('src')}`);
    case 'softbreak':
    case 'hardbreak':
    case 'hr':
      return h(token.tag, null);
    default:
      return token.content;
  }
}

const renderLink = (href: string, children: ComponentChild): VNode => (
  <a href={href} title={href} target="_blank" rel="noopener noreferrer">
    {children}
  </a>
);
