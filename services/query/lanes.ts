import { setImmediate, setTimeout } from 'node:timers/promises';
import type { Pace } from '../../store/selection/reader.ts';

/** A query is light until it holds more than this, or has taken more steps. */
export const LIGHT_BYTES = 4 << 20;
const LIGHT_STEPS = 200;
/** Light queries that one thread runs at once. */
export const LIGHT_SLOTS = 8;
/** A heavy query waits for light ones, but has a fifth of the time however many come. So it never starves. */
const PAUSE_FACTOR = 4;
const PAUSE_LIMITS_MS = { least: 100, most: 1000 };
const POLL_MS = 2;

class Slots {
  private readonly waiting: (() => void)[] = [];

  constructor(
    private readonly count: number,
    /** Other threads may read it. */
    private readonly taken: Int32Array = new Int32Array(1),
  ) {
    // A thread that died has left its own count.
    Atomics.store(taken, 0, 0);
  }

  get isIdle(): boolean {
    return this.taken[0] === 0;
  }

  tryTake(): boolean {
    if (this.taken[0] === this.count) return false;
    Atomics.add(this.taken, 0, 1);
    return true;
  }

  async take(): Promise<void> {
    if (!this.tryTake()) await new Promise<void>((resolve) => this.waiting.push(resolve));
  }

  release(): void {
    const next = this.waiting.shift();
    if (next) next();
    else Atomics.sub(this.taken, 0, 1);
  }
}

class NoHeavySlot extends Error {}

/**
 * Schedules the queries of one thread, so that heavy ones neither hold up light ones nor all hold memory at once.
 * Nothing tells a query's cost beforehand, so each starts as light. One that proves heavy while the heavy slots are
 * taken starts over when it gets one: if it waited where it stood, it would hold a transaction that others need.
 */
export class Lanes {
  private readonly light: Slots;
  private readonly heavy: Slots;

  constructor(
    heavySlots: number,
    /** Counts of light queries: this thread's own for others to see, and another's that heavy queries here wait for. */
    private readonly lightCounts: { own?: Int32Array; others?: Int32Array } = {},
  ) {
    this.light = new Slots(LIGHT_SLOTS, lightCounts.own);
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

  private isLightUnderWay(): boolean {
    const { others } = this.lightCounts;
    return !this.light.isIdle || (others !== undefined && Atomics.load(others, 0) > 0);
  }

  private async runIn<Result>(first: Slots, query: (pace: Pace) => Promise<Result>): Promise<Result> {
    await first.take();
    let lane = first;
    let stepsTaken = 0;
    let resumedMs = performance.now();
    let runUntilMs = 0;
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
      const pausedMs = performance.now();
      if (lane === this.light || pausedMs < runUntilMs) return;
      const { least, most } = PAUSE_LIMITS_MS;
      const untilMs = pausedMs + Math.min(most, Math.max(least, PAUSE_FACTOR * (pausedMs - resumedMs)));
      while (this.isLightUnderWay() && performance.now() < untilMs) await setTimeout(POLL_MS);
      resumedMs = performance.now();
      runUntilMs = resumedMs + (resumedMs - pausedMs) / PAUSE_FACTOR;
    };
    try {
      return await query({ hold, pause });
    } finally {
      isOver = true;
      lane.release();
    }
  }
}
