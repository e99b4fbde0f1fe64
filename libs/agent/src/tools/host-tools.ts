import type { ToolsModule } from './tool.js';

/** The tools of the application that embeds steerq. They are added to those of `tools.module`. */
export abstract class HostTools {
  abstract getToolsModule(agentName: string): ToolsModule | undefined;
}
