import type { Command } from 'commander';
import { packagePath } from '../runtime/package.ts';

export function addHostCommands(program: Command): void {
  program
    .command('agent-path')
    .description('print the path of the native agent')
    .action(() => console.log(packagePath('build', 'libfleetflame.so')));
}
