import type { ScriptArgument } from '#libs/redis';

/** The arguments of one write in restoreSession.lua. */
export type RestoreWrite = [keyType: string, keyIndex: number, name: string, value: string | Buffer];

/** At four arguments each, about a quarter of the 3,999 that ElastiCache Serverless allows a command. */
const MAX_PIECE_WRITES = 250;
const MAX_PIECE_BYTES = 2 ** 20;

/** Groups writes into the arguments of successive commands. A write above `MAX_PIECE_BYTES` is a piece by itself. */
export function splitIntoPieces(writes: readonly RestoreWrite[]): ScriptArgument[][] {
  const pieces: RestoreWrite[][] = [];
  let byteCount = 0;
  for (const write of writes) {
    const [, , name, value] = write;
    const writeBytes = Buffer.byteLength(name) + Buffer.byteLength(value);
    const piece = pieces.at(-1);
    if (piece && piece.length < MAX_PIECE_WRITES && byteCount + writeBytes <= MAX_PIECE_BYTES) {
      piece.push(write);
      byteCount += writeBytes;
    } else {
      pieces.push([write]);
      byteCount = writeBytes;
    }
  }
  return pieces.map((piece) => piece.flat());
}
