import "./theme.css";
import "./controls/controls.css";
import "./controls/forms.css";
import "./shell/shell.css";
import "./shell/palette.css";
import "./rooms/rooms.css";
import "./messages/messages.css";
import "./messages/attachments.css";
import "./composer/composer.css";
import "./jobs/jobs.css";
import "./approvals/approvals.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { Boundary } from "./controls/Boundary.tsx";
import { keepKeyboardFocus } from "./controls/focus.ts";
import { ignoreRepeatedPresses } from "./controls/once.ts";
import { startNotifications } from "./notifications/announce.ts";
import { watchAttention } from "./server/attention.ts";
import { cache } from "./server/cache.ts";
import { App } from "./shell/App.tsx";
import { Broken } from "./shell/Broken.tsx";

ignoreRepeatedPresses();
keepKeyboardFocus();
startNotifications();
watchAttention();

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={cache}>
      <Boundary fallback={<Broken />}>
        <App />
      </Boundary>
    </QueryClientProvider>
  </StrictMode>,
);
