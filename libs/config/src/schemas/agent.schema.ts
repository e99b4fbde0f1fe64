import { z } from 'zod';
import { DEFAULT_AGENT } from '#libs/session';
import { milliseconds, normalizedName, createSection, createEnum } from './fields.js';
import { mcpSchema } from './mcp.schema.js';
import { modelSchema } from './model.schema.js';

const path = z.string().trim().min(1);
const scalar = z.union([z.string(), z.number(), z.boolean()]);

const runtime = createSection({
  kind: createEnum(['native', 'codex', 'module']).default('native'),
  module: path.optional(),
  command: path.optional(),
  /** Gives Codex a shell and this directory to work in. */
  workspace: path.optional(),
  /** Keys of Codex's own config.toml, written with dots. */
  config: z.record(z.string().regex(/^[\w.-]+$/), z.union([scalar, z.array(scalar)])).optional(),
})
  .refine(({ kind, module }) => (kind === 'module') === (module !== undefined), {
    path: ['module'],
    error: 'goes with kind: "module", and names the file that holds your loop',
  })
  .superRefine((runtime, context) => {
    for (const key of ['command', 'workspace', 'config'] as const) {
      if (runtime[key] && runtime.kind !== 'codex')
        context.addIssue({ code: 'custom', path: [key], message: 'goes with kind: "codex"' });
    }
  });

/** The keys that describe an agent. At the top level they describe the default one. */
export const agentShape = {
  instructions: z.string().optional(),
  /** Without one, the scripted demo model answers. */
  model: modelSchema.optional(),
  runtime,
  tools: createSection({
    module: path.optional(),
    mcp: mcpSchema,
    timeoutMs: milliseconds.default(120_000),
    taskTimeoutMs: milliseconds.default(3_600_000),
    builtin: z.array(createEnum(['schedule', 'tasks', 'delegate'])).default([]),
    approval: z.array(z.string().trim().min(1)).default([]),
    approvalTimeoutMs: milliseconds.default(3_600_000),
  }),
};

const namedAgent = z.strictObject({ ...agentShape, channels: z.array(normalizedName).default([]) });
const agentName = z.string().regex(new RegExp(`^(?!${DEFAULT_AGENT}$)[a-z][a-z0-9_-]{0,63}$`));
const INVALID_NAME_MESSAGE = `expected a name of up to 64 lower-case letters, digits, "_" or "-", other than "${DEFAULT_AGENT}"`;

export const agentsSchema = z
  .record(agentName, namedAgent, { error: ({ code }) => (code === 'invalid_key' ? INVALID_NAME_MESSAGE : undefined) })
  .default({})
  .superRefine((agents, context) => {
    const owners = new Map<string, string>();
    for (const [name, { channels }] of Object.entries(agents)) {
      for (const channel of channels) {
        const owner = owners.get(channel) ?? name;
        owners.set(channel, owner);
        const message = `"${channel}" already belongs to the agent "${owner}"`;
        if (owner !== name) context.addIssue({ code: 'custom', path: [name, 'channels'], message });
      }
    }
  });

export type AgentConfig = Omit<z.output<typeof namedAgent>, 'channels'>;
