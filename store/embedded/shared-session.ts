import type { Socket } from 'node:net';
import type { PGlite } from '@electric-sql/pglite';

const QUERY = 'Q'.charCodeAt(0);
const SYNC = 'S'.charCodeAt(0);
const TERMINATE = 'X'.charCodeAt(0);
/** The start-up message has no type byte, so it begins with the high byte of its length. */
const START_UP = 0;
const SYNC_MESSAGE = Uint8Array.of(SYNC, 0, 0, 0, 4);
const READY_AND_IDLE = Buffer.from('Z\0\0\0\x05I', 'latin1');
const HEADER_BYTES = 5;

/** Splits a client's bytes into messages of the Postgres protocol. */
async function* messagesOf(socket: Socket): AsyncGenerator<Buffer> {
  let chunks: Buffer[] = [];
  let bufferedBytes = 0;
  let neededBytes = HEADER_BYTES;
  for await (const chunk of socket) {
    chunks.push(chunk);
    bufferedBytes += chunk.length;
    if (bufferedBytes < neededBytes) continue;
    let rest = Buffer.concat(chunks);
    for (;;) {
      neededBytes = HEADER_BYTES;
      if (rest.length >= HEADER_BYTES)
        neededBytes = rest[0] === START_UP ? rest.readInt32BE(0) : rest.readInt32BE(1) + 1;
      if (rest.length < neededBytes) break;
      yield rest.subarray(0, neededBytes);
      rest = rest.subarray(neededBytes);
    }
    chunks = [rest];
    bufferedBytes = rest.length;
  }
}

/**
 * Lends PGlite's one session to several clients in turn, a whole statement or transaction at a time, as PgBouncer does.
 * pglite-socket takes turns by message, which mixes up the unnamed statements of two clients.
 */
export class SharedSession {
  private lastTurn: Promise<void> = Promise.resolve();
  private readonly sockets = new Set<Socket>();

  constructor(
    private readonly database: PGlite,
    private readonly beforeTurn: () => Promise<void>,
  ) {}

  async serve(socket: Socket): Promise<void> {
    this.sockets.add(socket);
    let endTurn: (() => void) | undefined;
    try {
      for await (const message of messagesOf(socket)) {
        if (message[0] === TERMINATE) break;
        endTurn ??= await this.takeTurn();
        const reply = await this.execute(message);
        if (reply.length > 0) socket.write(reply);
        if ([QUERY, SYNC, START_UP].includes(message[0]) && reply.subarray(-6).equals(READY_AND_IDLE)) {
          endTurn();
          endTurn = undefined;
        }
      }
    } catch (error) {
      if (!socket.destroyed) throw error;
    } finally {
      this.sockets.delete(socket);
      socket.destroy();
      if (endTurn) await this.rollBack().finally(endTurn);
    }
  }

  disconnectAll(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  /** Lends the session to this thread's own work. */
  async inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const endTurn = await this.takeTurn();
    return work().finally(endTurn);
  }

  private async takeTurn(): Promise<() => void> {
    const previous = this.lastTurn;
    let endTurn = (): void => {};
    this.lastTurn = new Promise((resolve) => {
      endTurn = resolve;
    });
    await previous;
    await this.beforeTurn().catch((error) => {
      endTurn();
      throw error;
    });
    return endTurn;
  }

  private async execute(message: Uint8Array): Promise<Buffer> {
    const parts: Uint8Array[] = [];
    await this.database.execProtocolRawStream(message, { onRawData: (data) => parts.push(Buffer.from(data)) });
    return Buffer.concat(parts);
  }

  private async rollBack(): Promise<void> {
    await this.execute(SYNC_MESSAGE);
    await this.database.exec('rollback');
  }
}
