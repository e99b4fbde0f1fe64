import { warnThrottled } from '#libs/common/throttled-log';
import type { TranscriptionConfig } from '#libs/config';
import { RETRY_HINT, type TranscriptionResult } from '#libs/session';
import { RunFailedError } from '../../runtime.js';
import { ADVICE } from '../failure-advice.js';
import { ContextOverflowError, RejectedHistoryError, RetryableModelError } from '../model.js';
import { createSilentAudio } from './silent-audio.js';
import { transcribeAudio, type Audio } from './transcribe-audio.js';

/** From this attempt on, an HTTP 500 is permanent if the endpoint accepts other audio. */
const HEALTH_CHECK_ATTEMPT = 3;

const REFUSED_REASON = `The transcription service refused the audio. ${RETRY_HINT}, or type the message.`;

/** Makes the attempt `attemptNumber`, counted from 1, at one message's audio. Rejects only if `signal` aborts. */
export async function attemptTranscription(
  config: TranscriptionConfig,
  audioFiles: readonly Audio[],
  attemptNumber: number,
  signal: AbortSignal,
): Promise<TranscriptionResult> {
  try {
    const texts: string[] = [];
    for (const audio of audioFiles) texts.push(await transcribeAudio(config, audio, signal));
    return { outcome: 'transcribed', text: texts.join(' ') };
  } catch (error) {
    if (!(error instanceof RunFailedError)) throw error;
    // The provider's own fields are left out, because they can echo the API key.
    warnThrottled({ err: error.message.split(/(?<=\.) /)[0] }, 'A transcription request failed');
    if (!(error instanceof RetryableModelError)) return { outcome: 'failed', reason: describePermanentError(error) };
    // Some servers return a 500 for audio that they cannot decode, which would block its session until the timeout.
    const isSuspect = error.kind === 'server-error' && attemptNumber >= HEALTH_CHECK_ATTEMPT;
    if (isSuspect && (await checkHealth(config, signal))) return { outcome: 'failed', reason: REFUSED_REASON };
    return { outcome: 'unavailable', retryAfterMs: error.retryAfterMs, timeoutMs: config.retryTimeoutMs };
  }
}

const checkHealth = (config: TranscriptionConfig, signal: AbortSignal): Promise<boolean> =>
  transcribeAudio(config, createSilentAudio(), signal).then(
    () => true,
    () => false,
  );

function describePermanentError(error: RunFailedError): string {
  if (error instanceof ContextOverflowError) return 'It is too long for the transcription service.';
  if (error instanceof RejectedHistoryError) return REFUSED_REASON;
  return `The transcription service refused the request. ${ADVICE.askOperator}`;
}
