import type { Audio } from './transcribe-audio.js';

const SAMPLE_RATE = 16_000;
const BYTES_PER_SAMPLE = 2;
const HEADER_BYTES = 44;

/** One second of silence as a mono PCM WAV file, for a health check. */
export function createSilentAudio(): Audio {
  const byteRate = SAMPLE_RATE * BYTES_PER_SAMPLE;
  const data = Buffer.alloc(HEADER_BYTES + byteRate);
  data.write('RIFF', 0);
  data.writeUInt32LE(data.length - 8, 4);
  data.write('WAVEfmt ', 8);
  data.writeUInt32LE(16, 16); // The format chunk's size.
  data.writeUInt16LE(1, 20); // PCM.
  data.writeUInt16LE(1, 22); // The channel count.
  data.writeUInt32LE(SAMPLE_RATE, 24);
  data.writeUInt32LE(byteRate, 28);
  data.writeUInt16LE(BYTES_PER_SAMPLE, 32);
  data.writeUInt16LE(BYTES_PER_SAMPLE * 8, 34);
  data.write('data', 36);
  data.writeUInt32LE(byteRate, 40);
  return { mediaType: 'audio/wav', data };
}
