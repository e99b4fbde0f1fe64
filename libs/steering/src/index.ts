export { SteeringModule } from './steering.module.js';
export { SteeringService } from './steering.service.js';
