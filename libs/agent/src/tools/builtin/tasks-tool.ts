import { requireArgument, type BuiltinTool } from './builtin-tool.js';

export const TASKS_TOOL: BuiltinTool<{ action: 'list' | 'cancel'; id?: string }> = {
  name: 'tasks',
  description: 'Lists your running background tasks with their progress, or cancels one. Results arrive by themselves.',
  parameters: {
    type: 'object',
    required: ['action'],
    additionalProperties: false,
    properties: {
      action: { type: 'string', enum: ['list', 'cancel'] },
      id: { type: 'string', description: "For cancel: the task's id." },
    },
  },
  createAction: ({ action, id }) =>
    action === 'list' ? { type: 'listTasks' } : { type: 'cancelTask', taskId: requireArgument(id, 'id') },
};
