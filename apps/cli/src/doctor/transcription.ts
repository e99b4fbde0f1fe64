import { createSilentAudio, RunFailedError, transcribeAudio } from '#libs/agent';
import type { Config } from '#libs/config';
import { CHECK_TIMEOUT_MS, createOkResult, runCheck, type CheckResult, type Finding } from './finding.js';
import { suggestFix } from './models.js';

export async function checkTranscription({ transcription }: Config): Promise<Finding[]> {
  if (!transcription) return [];
  const runProbe = async (): Promise<CheckResult> => {
    const config = { ...transcription, timeoutMs: CHECK_TIMEOUT_MS };
    await transcribeAudio(config, createSilentAudio(), new AbortController().signal).catch((error: unknown) => {
      // The later sentences are advice for a chat.
      throw error instanceof RunFailedError ? new Error(error.message.split(/(?<=\.) /)[0]) : error;
    });
    return createOkResult(`${config.name} transcribes audio at ${new URL(config.baseUrl).host}.`);
  };
  return runCheck('transcription', runProbe, (errorMessage) =>
    suggestFix(errorMessage, 'transcription').replace('transcription.provider, ', ''),
  );
}
