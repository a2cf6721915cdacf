import { useState } from "react";
import { useSignIn } from "../api/session";
import { Button } from "../ui/Button";
import { Card } from "../ui/Card";
import { Code } from "../ui/Code";
import { Field } from "../ui/Field";

/** Stands in for any page until the user is let in, so a shared link still leads where it pointed. */
export function SignIn() {
  const [token, setToken] = useState("");
  const signIn = useSignIn();
  return (
    <form
      className="sign-in"
      onSubmit={(event) => {
        event.preventDefault();
        signIn.mutate(token.trim());
      }}
    >
      <title>Sign in · Traincast</title>
      <Card>
        <h1>Sign in</h1>
        <Field label="Access token" error={signIn.error?.message}>
          {(control) => (
            <input
              {...control}
              type="password"
              autoComplete="current-password"
              required
              value={token}
              onChange={(event) => setToken(event.target.value)}
            />
          )}
        </Field>
        <Button type="submit" variant="primary" disabled={signIn.isPending}>
          Sign in
        </Button>
        <p className="muted small">Whoever runs this service can make you a token:</p>
        <Code label="command">traincast token create NAME</Code>
      </Card>
    </form>
  );
}
