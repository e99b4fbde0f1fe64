import { Controller, Delete, Get, Param } from '@nestjs/common';
import { Config } from '#libs/config';
import { EventStore, SessionQueryService } from '#libs/event-store';
import { assertCommandAllowed } from '#libs/ingestion';
import { createTaskView, getTask } from '#libs/session';
import { assertIsAuthor, type Caller } from '../auth/caller.js';
import { CurrentCaller } from '../auth/current-caller.decorator.js';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { projectTask } from '../sessions/caller-view.js';
import { TaskListResponse, TaskResponse } from './background.response.js';

@Controller('v1/sessions/:key/tasks')
export class TasksController {
  constructor(
    private readonly eventStore: EventStore,
    private readonly queries: SessionQueryService,
    private readonly config: Config,
  ) {}

  @Get()
  @RequirePermission('session.use')
  @ApiOperation("List a session's background tasks")
  @ApiResponse(200, 'Those that have not ended.', TaskListResponse)
  async listTasks(@CurrentCaller() caller: Caller, @Param('key') key: string): Promise<TaskListResponse> {
    const tasks = (await this.queries.getSessionView(key))?.tasks ?? [];
    return { tasks: tasks.map((task) => projectTask(caller, task)) };
  }

  @Delete(':id')
  @RequirePermission('session.use')
  @ApiOperation('Cancel a background task')
  @ApiResponse(200, 'It is cancelled.', TaskResponse)
  @ApiResponse(404, 'No such task is running.')
  async cancelTask(
    @CurrentCaller() caller: Caller,
    @Param('key') key: string,
    @Param('id') id: string,
  ): Promise<TaskResponse> {
    if (caller.kind === 'browser') assertCommandAllowed(this.config, 'tasks', caller.sender, caller.kind);
    const session = this.eventStore.getSession(key);
    await session.refreshStateWithTimeout();
    const task = createTaskView(key, getTask(session.state, id));
    if (caller.kind === 'browser') assertIsAuthor(caller, task);
    await session.executeWithTimeout({ type: 'cancelTask', taskId: task.id });
    return projectTask(caller, { ...task, status: 'cancelled' });
  }
}
