import { afterAll } from 'vitest';
import { cleanUp } from './process.ts';

afterAll(cleanUp);
