// A run's page.

import { button } from "../dom.js";
import { stepThrough } from "../picture/stepper.js";

export const runButton = (id, text, attributes) =>
  button(`run ${id}`, text, () => stepThrough("runs", id), attributes);

export function startRun() {}
