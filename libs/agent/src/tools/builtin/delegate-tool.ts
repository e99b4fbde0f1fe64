import { StartError } from '#libs/common';
import { hasWorkspace, type AgentConfig, type Config } from '#libs/config';
import { ALL_TOOLS_EXCEPT_SHELL, MAX_TEXT_CHARS, type SessionAction, type ToolGrant } from '#libs/session';
import { createShortId, requireArgument, type ActionContext, type BuiltinTool } from './builtin-tool.js';

interface DelegateArguments {
  action?: 'start' | 'steer' | 'cancel';
  agent?: string;
  text?: string;
  id?: string;
}

export function createDelegateTool(parent: AgentConfig, config: Config): BuiltinTool<DelegateArguments> {
  const agentNames = Object.keys(config.agents);
  if (agentNames.length === 0) throw new StartError('tools.builtin: "delegate" needs a named agent in `agents`.');

  /** An agent without a workspace gives every sender an unrestricted grant, which must not become a shell. */
  const getChildTools = (grant: ToolGrant, agent: string): ToolGrant =>
    grant ?? (hasWorkspace(config, agent) && !parent.runtime.workspace ? ALL_TOOLS_EXCEPT_SHELL : undefined);

  function createStartAction(args: DelegateArguments, { grant }: ActionContext): SessionAction {
    const agent = requireArgument(args.agent, 'agent');
    const delegation = { agent, text: requireArgument(args.text, 'text'), tools: getChildTools(grant, agent) };
    return { type: 'startTask', taskId: createShortId(), timeoutMs: parent.tools.taskTimeoutMs, delegation };
  }

  return {
    name: 'delegate',
    description:
      'Gives work to another agent as a background task, or steers or cancels such a task. The agent sees only your text. Its answer arrives as an event.',
    parameters: {
      type: 'object',
      additionalProperties: false,
      properties: {
        action: { type: 'string', enum: ['start', 'steer', 'cancel'], description: 'The default is start.' },
        agent: { type: 'string', enum: agentNames, description: 'For start.' },
        text: { type: 'string', maxLength: MAX_TEXT_CHARS, description: 'For start and steer: the message.' },
        id: { type: 'string', description: "For steer and cancel: the task's id." },
      },
    },
    createAction(args, context) {
      if (!args.action || args.action === 'start') return createStartAction(args, context);
      const taskId = requireArgument(args.id, 'id');
      if (args.action === 'cancel') return { type: 'cancelTask', taskId };
      const text = requireArgument(args.text, 'text');
      return { type: 'steerTask', taskId, text, getTools: (agent) => getChildTools(context.grant, agent) };
    },
  };
}
