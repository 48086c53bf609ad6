import "xterm-styles";
import "./styles/theme.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/operation.css";
import "./styles/environments.css";
import "./styles/metrics.css";

import { createRoot } from "react-dom/client";
import { Gate } from "./shell/gate";
import { followTheme } from "./shell/theme";

// The terminal's library sets style sheets through innerHTML. Without a `<`, no text is markup.
window.trustedTypes?.createPolicy("default", {
  createHTML: (text) => (text.includes("<") ? null : text),
});
followTheme();
const root = document.getElementById("root");
if (root) createRoot(root).render(<Gate />);
