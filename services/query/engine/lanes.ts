import { setImmediate, setTimeout } from 'node:timers/promises';
import type { Pace } from '../../../store/selection/reader.ts';

/** A query is light until it holds more than this, or has taken more steps. */
export const LIGHT_BYTES = 4 << 20;
const LIGHT_STEPS = 200;
/** Light queries that one thread runs at once. */
export const LIGHT_SLOTS = 8;
/** While light queries are under way, a heavy one runs this long and then waits some times as long. So it never starves. */
const HEAVY_RUN_MS = 20;
const PAUSE_FACTOR = 4;
const MAX_PAUSE_MS = 1000;

class Slots {
  private taken = 0;
  private readonly waiting: (() => void)[] = [];
  private markIdle = (): void => {};
  /** Resolves once no slot is taken. */
  idle = Promise.resolve();

  constructor(private readonly count: number) {}

  tryTake(): boolean {
    if (this.taken === this.count) return false;
    if (this.taken++ === 0) {
      this.idle = new Promise((resolve) => {
        this.markIdle = resolve;
      });
    }
    return true;
  }

  async take(): Promise<void> {
    if (!this.tryTake()) await new Promise<void>((resolve) => this.waiting.push(resolve));
  }

  release(): void {
    const next = this.waiting.shift();
    if (next) next();
    else if (--this.taken === 0) this.markIdle();
  }
}

class NoHeavySlot extends Error {}

/**
 * Schedules the queries of one thread, so that heavy ones neither hold up light ones nor all hold memory at once.
 * Nothing tells a query's cost beforehand, so each starts as light. One that proves heavy while the heavy slots are
 * taken starts over when it gets one: if it waited where it stood, it would hold a transaction that others need.
 */
export class Lanes {
  private readonly light = new Slots(LIGHT_SLOTS);
  private readonly heavy: Slots;

  constructor(heavySlots: number) {
    this.heavy = new Slots(heavySlots);
  }

  async run<Result>(query: (pace: Pace) => Promise<Result>): Promise<Result> {
    try {
      return await this.runIn(this.light, query);
    } catch (error) {
      if (!(error instanceof NoHeavySlot)) throw error;
      return this.runIn(this.heavy, query);
    }
  }

  private async runIn<Result>(first: Slots, query: (pace: Pace) => Promise<Result>): Promise<Result> {
    await first.take();
    let lane = first;
    let stepsTaken = 0;
    let resumedMs = performance.now();
    // A query's parallel reads outlive the first that throws, and must not take a slot then.
    let isOver = false;
    const hold = (bytes: number): void => {
      if (isOver) throw new NoHeavySlot();
      if (lane === this.heavy || (bytes <= LIGHT_BYTES && stepsTaken <= LIGHT_STEPS)) return;
      if (!this.heavy.tryTake()) throw new NoHeavySlot();
      lane.release();
      lane = this.heavy;
    };
    const pause = async (steps: number): Promise<void> => {
      stepsTaken += steps;
      hold(0);
      await setImmediate();
      const ranMs = performance.now() - resumedMs;
      if (lane === this.light || ranMs < HEAVY_RUN_MS) return;
      await Promise.race([this.light.idle, setTimeout(Math.min(PAUSE_FACTOR * ranMs, MAX_PAUSE_MS))]);
      resumedMs = performance.now();
    };
    try {
      return await query({ hold, pause });
    } finally {
      isOver = true;
      lane.release();
    }
  }
}
