import { createReadStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { SteerqError } from '#libs/client';
import { createClient, runRemoteCommand, type RemoteFlags } from '../remote.js';
import { escapeJsonLines, quoteText, sanitizeLine, toSafeJson } from '../sanitize.js';

/** The header line holds the session key and a few short fields. */
const MAX_HEADER_BYTES = 4096;
/** Above the server's import limit, so that the server reports its own limit. */
const MAX_READ_BYTES = 512 * 2 ** 20;

export interface ExportFlags extends RemoteFlags {
  output?: string;
}

export interface ImportFlags extends RemoteFlags {
  session?: string;
}

export const runExportCommand = (key: string, { url, json, output }: ExportFlags): Promise<void> =>
  runRemoteCommand(async () => {
    const lines = await createClient(url).session(key).export();
    if (output === undefined) return void process.stdout.write(escapeJsonLines(lines));

    // Mode 0600 because the conversation is private, and 'wx' so that an earlier export is not overwritten.
    await writeFile(output, lines, { flag: 'wx', mode: 0o600 }).catch((error: NodeJS.ErrnoException) => {
      throw new SteerqError(
        `Cannot write ${output}: ${error.code === 'EEXIST' ? 'it exists already.' : error.message}`,
      );
    });
    const report = { key, file: output, bytes: Buffer.byteLength(lines) };
    console.log(json ? toSafeJson(report) : `Exported ${quoteText(key)} to ${sanitizeLine(output)}.`);
  });

export const runImportCommand = (path: string, { url, json, session }: ImportFlags): Promise<void> =>
  runRemoteCommand(async () => {
    const file = await readInput(path);
    const { key, seq } = await createClient(url)
      .session(session ?? (await readSessionKey(file)))
      .import(file);
    console.log(json ? toSafeJson({ key, seq }) : `Imported ${quoteText(key)}, with ${seq} events.`);
  });

async function readInput(path: string): Promise<Blob> {
  try {
    const chunks: Buffer<ArrayBuffer>[] = [];
    let byteCount = 0;
    for await (const chunk of path === '-' ? process.stdin : createReadStream(path)) {
      byteCount += (chunk as Buffer).length;
      if (byteCount > MAX_READ_BYTES) throw new Error(`it is larger than ${MAX_READ_BYTES / 2 ** 20} MiB.`);
      chunks.push(chunk as Buffer<ArrayBuffer>);
    }
    return new Blob(chunks);
  } catch (error) {
    throw new SteerqError(`Cannot read ${path}: ${(error as Error).message}`);
  }
}

async function readSessionKey(file: Blob): Promise<string> {
  const [header = ''] = (await file.slice(0, MAX_HEADER_BYTES).text()).trimStart().split('\n');
  try {
    const { key } = JSON.parse(header) as { key?: unknown };
    if (typeof key === 'string') return key;
  } catch {
    // Reported below.
  }
  throw new SteerqError('This is not a file from `steerq export`: its first line names no session.');
}
