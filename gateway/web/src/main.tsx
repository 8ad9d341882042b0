import "@fontsource-variable/onest";
import "./ui/theme.css";
import "./ui/controls.css";

import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { queryClient } from "./api/cache";
import { App } from "./shell/App";
import { applyTheme, savedTheme } from "./ui/theme";

applyTheme(savedTheme());
createRoot(document.getElementById("app") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={queryClient}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);
