import { printError, wantsJson } from './output/failures.ts';
import { program } from './program.ts';

try {
  await program.parseAsync();
} catch (error) {
  printError(error, wantsJson(program));
  process.exitCode = 1;
}
