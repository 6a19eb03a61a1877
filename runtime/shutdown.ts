/** Something that was started. */
export interface Stoppable {
  stop(): Promise<void>;
}

/** Parts that stop in the reverse of the order in which they started. */
export class Parts implements Stoppable {
  private readonly started: Stoppable[] = [];

  add<Part extends Stoppable>(part: Part): Part {
    this.started.push(part);
    return part;
  }

  /** Stops every part even if one fails, then throws the first failure. */
  async stop(): Promise<void> {
    const failures: unknown[] = [];
    for (const part of this.started.splice(0).reverse()) await part.stop().catch((error) => failures.push(error));
    if (failures.length > 0) throw failures[0];
  }
}

/** Starts parts, and stops them on SIGINT, SIGTERM or SIGHUP, or when starting fails. */
export async function runUntilSignal(start: (parts: Parts) => Promise<void>): Promise<void> {
  const parts = new Parts();
  // The handlers stay: one Ctrl-C can arrive twice, from the terminal and from npm.
  const signalled = new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve);
  });
  try {
    await start(parts);
    await signalled;
  } finally {
    await parts.stop();
  }
}
