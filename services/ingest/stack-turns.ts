/** A turn that is not over by then stops counting, so that a few stalled daemons cannot hold up the rest. */
const LEASE_MS = 20_000;
/** The part of the room that each service may use whatever others do. */
const OWN_SHARE = 1 / 64;
/** Turns start on a guess. Those that prove larger may fill the room this many times over, and no more. */
const MAX_OVERBOOKING = 2;

/** Leave for one window to have some stacks sent. */
export interface Turn {
  /** Corrects the number of stacks, once it is known. If there is no room for more, ends the turn and returns false. */
  resize(stacks: number): boolean;
  /** Ends the turn, or the wait for it. */
  end(): void;
}

interface Line {
  service: string;
  /** Asked for and not yet committed. */
  stacks: number;
  /** What the service's last window needed: the best guess for its next. */
  lastNeed: number;
  /** In order of arrival. Each starts its turn. */
  waiting: Set<() => void>;
}

/**
 * Bounds the stacks that are asked for and not yet committed. With no bound, a cold fleet sends more than memory
 * holds, and ingest spends its time decoding stacks that it must then drop.
 */
export class StackTurns {
  waitingCount = 0;
  private stacks = 0;
  private readonly lines = new Map<string, Line>();

  constructor(private readonly maxStacks: number) {}

  hasLine(service: string): boolean {
    return (this.lines.get(service)?.waiting.size ?? 0) > 0;
  }

  /** A turn at once, if there is room. */
  take(service: string, stacks: number): Turn | undefined {
    const line = this.lineOf(service);
    line.lastNeed = stacks;
    return line.waiting.size === 0 && this.hasRoom(line) ? this.start(line) : undefined;
  }

  /** Joins the service's line, after `take` gave no turn or while `hasLine`. */
  wait(service: string, onTurn: () => void): Turn {
    const line = this.lineOf(service);
    let turn: Turn | undefined;
    const leave = (): void => {
      this.waitingCount -= Number(line.waiting.delete(start));
    };
    const start = (): void => {
      leave();
      turn = this.start(line);
      onTurn();
    };
    line.waiting.add(start);
    this.waitingCount++;
    return { resize: (stacks) => turn?.resize(stacks) ?? false, end: () => (turn ? turn.end() : leave()) };
  }

  private lineOf(service: string): Line {
    const line = this.lines.get(service) ?? { service, stacks: 0, lastNeed: 1, waiting: new Set() };
    this.lines.set(service, line);
    return line;
  }

  private hasRoom(line: Line): boolean {
    return line.stacks < this.maxStacks * OWN_SHARE || this.stacks < this.maxStacks;
  }

  private start(line: Line): Turn {
    let held = 0;
    const hold = (stacks: number): void => {
      line.stacks += stacks - held;
      this.stacks += stacks - held;
      held = stacks;
    };
    const end = (): void => {
      if (held === 0) return;
      clearTimeout(lease);
      hold(0);
      this.advance();
      if (line.stacks === 0) this.lines.delete(line.service);
    };
    const lease = setTimeout(end, LEASE_MS);
    hold(line.lastNeed);
    return {
      end,
      resize: (stacks) => {
        line.lastNeed = stacks;
        if (held === 0) return true;
        const isOverbooked = this.stacks - held >= this.maxStacks * MAX_OVERBOOKING;
        const fits = stacks <= held || !isOverbooked || line.stacks - held < this.maxStacks * OWN_SHARE;
        if (fits) hold(stacks);
        else end();
        return fits;
      },
    };
  }

  /** The service with the fewest stacks under way goes first, so that a cold one cannot starve the warm. */
  private advance(): void {
    while (this.waitingCount > 0) {
      const lines = [...this.lines.values()].filter(({ waiting }) => waiting.size > 0);
      const next = lines.reduce((least, line) => (line.stacks < least.stacks ? line : least));
      if (!this.hasRoom(next)) return;
      const [start] = next.waiting;
      start();
    }
  }
}
