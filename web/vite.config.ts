import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  // The budget is for compressed bytes, and a test holds it.
  build: { outDir: "../dist/web", emptyOutDir: true, chunkSizeWarningLimit: 800 },
});
