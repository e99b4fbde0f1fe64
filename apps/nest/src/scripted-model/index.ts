// `steerq/testing`: a host's tests run its agents against a scripted model.
export { overrideModel, type OverrideModelOptions } from './override-model.js';
export {
  ScriptedModel,
  type ModelMessage,
  type ModelRequest,
  type ScriptedResponse,
  type ScriptedToolCall,
  type ScriptStep,
} from './scripted-model.js';
