// Verifies, decrypts, parses and matches, and stores nothing.

import { serve } from "./server.js";

let replies = 0;

serve({
  accept(_message, triggers) {
    if (triggers) replies += 1;
  },
  counts: async () => ({ replies }),
});
