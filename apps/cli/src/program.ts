import { Command, InvalidArgumentError, Option } from 'commander';
import type { ServeOptions } from '#apps/server';
import { DEFAULT_HOST, DEFAULT_PORT, PROCESS_ROLES } from '#libs/common';
import { FAILURE_CODES, SESSION_STATUSES } from '#libs/session';
import type { ChatFlags } from './commands/chat.command.js';
import type { DemoFlags } from './commands/demo.command.js';
import type { DoctorFlags } from './commands/doctor.command.js';
import type { ExportFlags, ImportFlags } from './commands/export.command.js';
import type { InspectFlags } from './commands/inspect.command.js';
import type { RetryFlags } from './commands/retry.command.js';
import type { SchedulesFlags } from './commands/schedules.command.js';
import type { SessionsFlags } from './commands/sessions.command.js';
import type { TasksFlags } from './commands/tasks.command.js';
import type { UsageFlags } from './commands/usage.command.js';
import { parseDurationMs } from './parse-duration.js';
import { limitSemiSpaceSize } from './semi-space.js';

const DEMO_RUNTIMES = ['native', 'codex'] as const;
const MAX_SESSIONS_LIMIT = 1_000_000;
const JSON_FLAG = ['--json', 'print JSON for programs'] as const;

/** Each command loads its own modules, so that `chat` and `--help` do not load the server. */
export function createProgram(version: string): Command {
  const program = new Command('steerq')
    .description('Decides what happens to messages that arrive while an AI agent works.')
    .version(version);

  program
    .command('init')
    .description('write a commented steerq.json5 and a tools.mjs into this directory')
    .action(async () => (await import('./commands/init.command.js')).runInitCommand());

  program
    .command('serve')
    .description('run the service')
    .option(
      '--role <role>',
      `what this process does: ${PROCESS_ROLES.join(', ')}`,
      createChoiceParser(PROCESS_ROLES),
      'all',
    )
    .option('--config <file>', 'a JSON or JSON5 configuration file', parseText)
    .option('--host <host>', 'the address to listen on', parseText, DEFAULT_HOST)
    .option('--port <port>', 'the port to listen on; 0 picks a free one', createIntegerParser(0, 65_535), DEFAULT_PORT)
    .option('--base-path <path>', 'serve everything under this path, such as /agent')
    .addHelpText(
      'after',
      `
Environment:
  STEERQ_REDIS_URL  the Redis to use; without it, steerq starts a private one
  STEERQ_DATA_DIR   where the private Redis keeps its data (default: .steerq)
  STEERQ_TOKEN      the token that requests must carry`,
    )
    .hook('preAction', limitSemiSpaceSize)
    .action(async (flags: ServeOptions) => (await import('#apps/server')).runServer(flags));

  const addRemoteCommand = (usage: string, description: string): Command =>
    program
      .command(usage)
      .description(description)
      .option('--url <url>', 'where steerq listens', parseUrl, `http://${DEFAULT_HOST}:${DEFAULT_PORT}`)
      .addHelpText('after', '\nEnvironment:\n  STEERQ_TOKEN  the token to send');

  addRemoteCommand('chat', 'chat in the terminal; what you type during a run steers it')
    .option('--session <key>', 'the conversation to join', parseText, 'chat')
    .action(async (flags: ChatFlags) => (await import('./commands/chat.command.js')).runChatCommand(flags));

  program
    .command('demo')
    .description('play a burst of four users in each mode and a background task, and print the timelines')
    .option(
      '--runtime <kind>',
      `the agent loop: ${DEMO_RUNTIMES.join(', ')}`,
      createChoiceParser(DEMO_RUNTIMES),
      'native',
    )
    .action(async (flags: DemoFlags) => (await import('./commands/demo.command.js')).runDemoCommand(flags));

  addRemoteCommand('sessions', 'list sessions, latest activity first')
    .option(
      '--status <status>',
      `only this status: ${SESSION_STATUSES.join(', ')}`,
      createChoiceParser(SESSION_STATUSES),
    )
    .option('--tenant <name>', "only this tenant's sessions")
    .option('--agent <name>', "only this agent's sessions")
    .option('--search <text>', "only sessions with this text in their key, or in their latest sender's name or id")
    .option('--limit <count>', 'how many to list', createIntegerParser(1, MAX_SESSIONS_LIMIT), 50)
    .option(...JSON_FLAG)
    .action(async (flags: SessionsFlags) => (await import('./commands/sessions.command.js')).runSessionsCommand(flags));

  addRemoteCommand('inspect <key>', "print a session's timeline: what happened to each message")
    .option('--full', 'do not shorten texts')
    .option(...JSON_FLAG)
    .action(async (key: string, flags: InspectFlags) =>
      (await import('./commands/inspect.command.js')).runInspectCommand(key, flags),
    );

  addRemoteCommand('schedules <key>', "list a session's schedules and scheduled messages, or remove one")
    .option('--delete <id>', 'delete this schedule', parseText)
    .addOption(new Option('--withdraw <id>', 'withdraw this message').argParser(parseText).conflicts('delete'))
    .option(...JSON_FLAG)
    .action(async (key: string, flags: SchedulesFlags) =>
      (await import('./commands/schedules.command.js')).runSchedulesCommand(key, flags),
    );

  addRemoteCommand('tasks <key>', "list a session's background tasks, or cancel one")
    .option('--cancel <id>', 'cancel this task', parseText)
    .option(...JSON_FLAG)
    .action(async (key: string, flags: TasksFlags) =>
      (await import('./commands/tasks.command.js')).runTasksCommand(key, flags),
    );

  addRemoteCommand('retry', 'retry the messages that failed recently and have no retry yet')
    .requiredOption('--since <duration>', 'how far back to look, such as 30m, 1h or 2d', parseDurationMs)
    .option(
      '--code <code>',
      `only failures with this code: ${FAILURE_CODES.join(', ')}`,
      createChoiceParser(FAILURE_CODES),
    )
    .option('--dry-run', 'list them, and retry none')
    .option(...JSON_FLAG)
    .action(async (flags: RetryFlags) => (await import('./commands/retry.command.js')).runRetryCommand(flags));

  addRemoteCommand('usage', 'print runs and tokens by tenant, UTC day, agent and model')
    .option('--tenant <name>', 'only this tenant', parseText)
    .option('--from <day>', 'the first day, as YYYY-MM-DD (default: the first of the month of --to)', parseText)
    .option('--to <day>', 'the last day (default: today)', parseText)
    .option(...JSON_FLAG)
    .action(async (flags: UsageFlags) => (await import('./commands/usage.command.js')).runUsageCommand(flags));

  addRemoteCommand('export <key>', 'write a whole session as JSON lines')
    .option('-o, --output <file>', 'a new file, in place of standard output', parseText)
    .option(...JSON_FLAG)
    .action(async (key: string, flags: ExportFlags) =>
      (await import('./commands/export.command.js')).runExportCommand(key, flags),
    );

  addRemoteCommand('import <file>', 'make a session from an exported file; - is standard input')
    .option('--session <key>', 'its key, in place of the one in the file', parseText)
    .option(...JSON_FLAG)
    .action(async (file: string, flags: ImportFlags) =>
      (await import('./commands/export.command.js')).runImportCommand(file, flags),
    );

  program
    .command('doctor')
    .description('check the configuration, Redis, the models and the channels; asks each model one short question')
    .option('--config <file>', 'a JSON or JSON5 configuration file', parseText)
    .option('--url <url>', "also check a running service's workers and backlog", parseUrl)
    .option(...JSON_FLAG)
    .action(async (flags: DoctorFlags) => (await import('./commands/doctor.command.js')).runDoctorCommand(flags));

  return program;
}

const createChoiceParser =
  (choices: readonly string[]) =>
  (value: string): string => {
    const choice = value.trim().toLowerCase();
    if (!choices.includes(choice)) throw new InvalidArgumentError(`Use one of: ${choices.join(', ')}.`);
    return choice;
  };

const createIntegerParser =
  (min: number, max: number) =>
  (value: string): number => {
    if (/^\s*\d+\s*$/.test(value) && Number(value) >= min && Number(value) <= max) return Number(value);
    throw new InvalidArgumentError(`Use a whole number from ${min} to ${max}.`);
  };

/** Adds `http://` if `value` has no scheme, as in `localhost:4100`. */
const parseUrl = (value: string): string => (value.includes('://') ? value.trim() : `http://${parseText(value)}`);

// An unset shell variable arrives as '', and an empty host would listen on every interface.
function parseText(value: string): string {
  if (value.trim() === '') throw new InvalidArgumentError('It must not be blank.');
  return value.trim();
}
