import { unescape } from 'node:querystring';

/** References can multiply a schema's size at each level. */
const MAX_EXPANSIONS = 1000;
const DEFINITION_KEYWORDS = ['$defs', 'definitions'];
/** The keys of their values are names, not keywords. */
const SCHEMA_MAP_KEYWORDS = ['properties', 'patternProperties'];

type JsonObject = Record<string, unknown>;

/**
 * Replaces each `$ref` in a JSON Schema with its target. One that is recursive, remote or unresolved accepts any
 * value.
 */
export function inlineReferences(root: object): object {
  let expansionCount = 0;

  function inlineNode(node: unknown, ancestors: unknown[], isSchemaMap = false): unknown {
    if (Array.isArray(node)) return node.map((item) => inlineNode(item, ancestors));
    if (typeof node !== 'object' || node === null) return node;
    const path = [...ancestors, node];
    const inlined: JsonObject = {};
    for (const [key, value] of Object.entries(node)) {
      if (isSchemaMap) inlined[key] = inlineNode(value, path);
      else if (key !== '$ref' && !DEFINITION_KEYWORDS.includes(key))
        inlined[key] = inlineNode(value, path, SCHEMA_MAP_KEYWORDS.includes(key));
    }
    const target = resolveReference(root, (node as JsonObject).$ref);
    if (!target || path.includes(target) || ++expansionCount > MAX_EXPANSIONS) return inlined;
    return { ...(inlineNode(target, path) as object), ...inlined };
  }

  return inlineNode(root, []) as object;
}

function resolveReference(root: object, reference: unknown): unknown {
  if (typeof reference !== 'string' || !reference.startsWith('#/')) return undefined;
  const keys = reference
    .split('/')
    .slice(1)
    .map((key) => unescape(key).replaceAll('~1', '/').replaceAll('~0', '~'));
  return keys.reduce<unknown>((node, key) => (node as JsonObject | undefined)?.[key], root);
}
