// `steerq/tools`: the types of a tools module.
export type {
  Instructions,
  PrivateContexts,
  RunContext,
  SenderContext,
  Tool,
  ToolContext,
  ToolFile,
  ToolImage,
} from './tool.js';
