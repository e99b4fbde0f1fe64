// An `app_mention` may name its files only in `blocks`, and a Slack Connect file comes as an id alone.
import type { SlackEvent } from './events.js';
import type { SlackFile } from './message-content.js';

const MAX_LOOKUPS = 10;

interface BlockNode {
  type: string;
  file_id?: string;
  elements?: BlockNode[];
}

const findFileIds = ({ type, file_id, elements = [] }: BlockNode): string[] =>
  type === 'file' && file_id ? [file_id] : elements.flatMap(findFileIds);

/** Makes both events of one mention equal, because only the first is stored. */
export async function completeFiles(
  event: SlackEvent,
  findFile: (id: string) => Promise<SlackFile | undefined>,
): Promise<SlackEvent> {
  const { channel, user, blocks = [], files = [] } = event;
  const unlistedIds = new Set(blocks.flatMap(findFileIds)).difference(new Set(files.map(({ id }) => id)));
  const isIncomplete = ({ file_access }: SlackFile): boolean => file_access === 'check_file_info';
  if (unlistedIds.size === 0 && !files.some(isIncomplete)) return event;

  // A block can name any file that the bot may read, including one that the sender may not.
  const isVisibleToSender = (file: SlackFile): boolean =>
    (user !== undefined && file.user === user) ||
    Object.values(file.shares ?? {}).some((sharesByChannel) => Object.hasOwn(sharesByChannel, channel));
  const completedFiles = await Promise.all([
    ...files.map(async (file) => (isIncomplete(file) ? ((await findFile(file.id!)) ?? file) : file)),
    ...[...unlistedIds].map(async (id, index) => {
      const file = index < MAX_LOOKUPS ? await findFile(id) : undefined;
      return file && isVisibleToSender(file) ? file : { id };
    }),
  ]);
  return { ...event, files: completedFiles };
}
