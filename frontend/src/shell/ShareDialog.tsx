import { useSession } from "../api/session";
import { type Commands, cliText, curlText } from "../lib/commands";
import { toYaml } from "../lib/yaml";
import { Code } from "../ui/Code";
import { Dialog } from "../ui/Dialog";

export default function ShareDialog({ commands, onClose }: { commands: Commands; onClose: () => void }) {
  const withToken = useSession().data?.required ?? false;
  const ways = {
    Link: location.href,
    "Command line": cliText(commands, location.origin, toYaml),
    curl: curlText(commands, location.origin, withToken),
  };
  return (
    <Dialog title="Share this view" wide onClose={onClose}>
      {Object.entries(ways).map(
        ([name, text]) =>
          text && (
            <section key={name} className="stack tight" aria-label={name}>
              <h3>{name}</h3>
              <Code label={name.toLowerCase()}>{text}</Code>
            </section>
          ),
      )}
      {withToken && <p className="muted small">Both commands read your token from TRAINCAST_TOKEN.</p>}
    </Dialog>
  );
}
