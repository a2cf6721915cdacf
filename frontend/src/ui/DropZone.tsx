import { Upload } from "lucide-react";
import { type DragEvent, type ReactNode, useState } from "react";

interface Props {
  title: string;
  onFiles: (files: File[]) => void;
  children: ReactNode;
}

export function DropZone({ title, onFiles, children }: Props) {
  const [over, setOver] = useState(false);
  const drag = (event: DragEvent) => {
    event.preventDefault();
    setOver(event.type === "dragover");
    if (event.type === "drop") onFiles([...event.dataTransfer.files]);
  };
  return (
    <label className={over ? "drop over" : "drop"} onDragOver={drag} onDragLeave={drag} onDrop={drag}>
      <Upload aria-hidden />
      <span>
        <strong>{title}</strong>
        <span className="small">{children}</span>
      </span>
      <input
        type="file"
        multiple
        className="visually-hidden"
        onChange={({ target }) => {
          onFiles([...(target.files ?? [])]);
          // Lets the same file be chosen again once it is mended.
          target.value = "";
        }}
      />
    </label>
  );
}
