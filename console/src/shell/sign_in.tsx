import { type FormEvent, useEffect, useState } from "react";
import { asProblem, Problem, post, withQuery, path } from "../api/client";
import { keepToken } from "../api/credential";
import { pause } from "../api/waiting";
import { Exact } from "../text/text";
import { Logo } from "../ui/icon";
import { Notice, ProblemNotice } from "../ui/notice";

interface Login {
  login_id: string;
  user_code: string;
  verification_uri: string;
  verification_uri_complete: string;
}

/** The device flow, as `provost login` has it. */
function ProviderSignIn({ onToken }: { onToken: () => void }) {
  const [login, setLogin] = useState<Login>();
  const [problem, setProblem] = useState<Problem>();
  const start = async (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    const tenant = String(new FormData(event.currentTarget).get("tenant")).trim();
    setProblem(undefined);
    post<Login>(withQuery("v1/login", { tenant })).then(setLogin, (error) =>
      setProblem(asProblem(error)),
    );
  };
  useEffect(() => {
    if (!login) return;
    const control = new AbortController();
    (async () => {
      while (!control.signal.aborted) {
        const { token } = await post<{ token?: string }>(path`v1/login/${login.login_id}`);
        if (token) {
          keepToken(token);
          return onToken();
        }
        await pause(1000, control.signal);
      }
    })().catch((error) => {
      setProblem(asProblem(error));
      setLogin(undefined);
    });
    return () => control.abort();
  }, [login, onToken]);

  if (login) {
    const address = login.verification_uri_complete || login.verification_uri;
    return (
      <Notice tone="info" title={`Confirm the code ${login.user_code}`}>
        {/^https?:\/\//.test(address) ? (
          <a href={address} target="_blank" rel="noreferrer">
            Open your identity provider
          </a>
        ) : (
          <Exact>{address}</Exact>
        )}
      </Notice>
    );
  }
  return (
    <form onSubmit={start}>
      <label>
        Tenant, if you have several
        <input name="tenant" autoComplete="off" />
      </label>
      <button type="submit">Sign in with your identity provider</button>
      <ProblemNotice problem={problem} />
    </form>
  );
}

interface Props {
  refusal: Problem;
  reason?: Problem;
  onToken: () => void;
}

export function SignIn({ refusal, reason, onToken }: Props) {
  const [mistake, setMistake] = useState<Problem>();
  const submit = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    const token = String(new FormData(event.currentTarget).get("token")).trim();
    const isWellFormed = /^[!-~]+$/.test(token);
    setMistake(isWellFormed ? undefined : new Problem(400, "A token is one word in ASCII."));
    if (!isWellFormed) return;
    keepToken(token);
    onToken();
  };
  const takesToken = refusal.status === 401 && !refusal.needsLink;
  return (
    <main className="sign-in">
      <div className="card">
        <Logo />
        <h1>Sign in to Provost</h1>
        <ProblemNotice problem={mistake ?? reason} />
        <p className="muted">
          Run <code>provost console</code> in a terminal, and open its link.
          {refusal.needsLink && " If it is running, Enter prints a new one."}
        </p>
        {refusal.status !== 401 && (
          <button type="button" onClick={onToken}>
            Try again
          </button>
        )}
        {takesToken && (
          <>
            {!isSecureContext && (
              <Notice tone="warn" title="This connection is not encrypted">
                Whoever is on the way can read your token.
              </Notice>
            )}
            <form onSubmit={submit}>
              <label>
                Or paste a token, which stays in this tab
                <input name="token" type="password" autoComplete="off" required />
              </label>
              <button type="submit" className="primary">
                Sign in
              </button>
            </form>
            <ProviderSignIn onToken={onToken} />
          </>
        )}
      </div>
    </main>
  );
}
