import type { LucideIcon } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";
import { Link } from "wouter";

interface Look {
  icon?: LucideIcon;
  variant?: "primary" | "quiet" | "danger";
  compact?: boolean;
  /** The name of a button that shows only its icon. */
  label?: string;
  children?: ReactNode;
}

function dressed({ icon: Icon, variant, compact, label, children }: Look) {
  return {
    className: ["button", variant, compact && "compact", !children && "icon"].filter(Boolean).join(" "),
    "aria-label": label,
    title: label,
    children: (
      <>
        {Icon && <Icon aria-hidden />}
        {children}
      </>
    ),
  };
}

export function Button({ icon, variant, compact, label, children, ...rest }: Look & ComponentProps<"button">) {
  return <button type="button" {...dressed({ icon, variant, compact, label, children })} {...rest} />;
}

export function LinkButton({ href, ...look }: Look & { href: string }) {
  return <Link href={href} {...dressed(look)} />;
}

export function DownloadButton({ href, ...look }: Look & { href: string }) {
  return <a href={href} download {...dressed(look)} />;
}
