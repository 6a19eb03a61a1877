import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** Hands loopback connections to its target ports in turn, and breaks them on demand. */
export class TcpProxy {
  /** In both directions. */
  payloadBytes = 0;
  private readonly server = createServer({ noDelay: true }, (client) => this.accept(client));
  private readonly sockets = new Set<Socket>();
  private turn = 0;
  private isSilent = false;
  private trap?: { pattern: RegExp; spring(): void };

  private constructor(public targetPorts: number[]) {}

  static async start(...targetPorts: number[]): Promise<TcpProxy> {
    const proxy = new TcpProxy(targetPorts);
    await once(proxy.server.listen(0, '127.0.0.1').unref(), 'listening');
    return proxy;
  }

  get address(): string {
    return `127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** The same URL, through this proxy. */
  reroute(url: string): string {
    return Object.assign(new URL(url), { host: this.address }).href;
  }

  /** Resets every connection. New ones work. */
  cut(): void {
    this.isSilent = false;
    for (const socket of this.sockets) socket.connecting ? socket.destroy() : socket.resetAndDestroy();
  }

  /** Until the next cut, passes nothing on and tells neither side, as a failed network does. */
  silence(): void {
    this.isSilent = true;
  }

  /** Cuts in place of passing on the next reply that matches. */
  cutAtReply(pattern: RegExp): Promise<void> {
    return new Promise((spring) => {
      this.trap = { pattern, spring };
    });
  }

  private accept(client: Socket): void {
    const port = this.targetPorts[this.turn++ % this.targetPorts.length];
    const target = connect({ host: '127.0.0.1', port, noDelay: true });
    target.on('data', (bytes: Buffer) => {
      if (!this.trap?.pattern.test(bytes.toString('latin1'))) return;
      this.cut();
      this.trap.spring();
      this.trap = undefined;
    });
    this.forward(client, target);
    this.forward(target, client);
  }

  private forward(from: Socket, to: Socket): void {
    this.sockets.add(from.unref());
    from.on('data', (bytes) => {
      this.payloadBytes += bytes.length;
      if (!this.isSilent) to.write(bytes);
    });
    from.on('error', () => {});
    from.on('close', () => {
      this.sockets.delete(from);
      if (!this.isSilent) to.destroySoon();
    });
  }
}
