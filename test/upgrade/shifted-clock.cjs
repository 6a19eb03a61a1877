// Preloaded into a server and its threads, so that a fixture's data is as old as on the day it was made.
const realNowMs = Date.now;
const shiftMs = Number(process.env.CLOCK_SHIFT_MS);
Date.now = () => realNowMs() + shiftMs;
