import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

/** Codex's own default for `project_doc_max_bytes`. */
const MAX_FILE_BYTES = 32 * 1024;

/** Appends the workspace's AGENTS.md, which Codex does not load from an untrusted project. */
export async function addWorkspaceInstructions(instructions?: string, workspace?: string): Promise<string | undefined> {
  if (!workspace) return instructions;
  const path = join(workspace, 'AGENTS.md');
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile()) return instructions;
  const contents = await text(createReadStream(path, { end: MAX_FILE_BYTES - 1 }));
  return [instructions, `# AGENTS.md instructions for ${workspace}`, contents].filter(Boolean).join('\n\n');
}
