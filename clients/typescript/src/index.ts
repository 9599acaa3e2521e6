export { Cofferdam } from "./cofferdam.js";
export { CofferdamError, type Connection } from "./http.js";
export { Process } from "./process.js";
export { Sandbox } from "./sandbox.js";
export type { components, paths } from "./schema.js";
export { Task } from "./task.js";
export type * from "./types.js";
