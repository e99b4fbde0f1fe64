import { MESSAGE_SHAPES, type MessageShape, type Repair } from '#libs/session';
import type { RejectionCause } from '../models/model.js';

/** A repair that leaves out nothing that a person, a tool or the model has said. */
export type HarmlessRepair = Pick<Repair, 'shape' | 'staleReasoningModel'>;

/** In the order in which to try them. `shape` is the one that the rejected request had. */
export function listHarmlessRepairs(
  modelId: string,
  shape: MessageShape | undefined,
  cause: RejectionCause | undefined,
): HarmlessRepair[] {
  if (cause === 'content-filter') return [];
  const stricterShapes = MESSAGE_SHAPES.slice(shape ? MESSAGE_SHAPES.indexOf(shape) + 1 : 0);
  const shapeRepairs = stricterShapes.map((stricterShape) => ({ shape: stricterShape }));
  const reasoningRepairs = [{ shape }, ...shapeRepairs].map((repair) => ({ ...repair, staleReasoningModel: modelId }));
  return cause === 'stale-reasoning' ? [...reasoningRepairs, ...shapeRepairs] : [...shapeRepairs, ...reasoningRepairs];
}
