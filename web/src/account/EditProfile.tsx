import { type ReactNode, type RefObject, useRef, useState } from "react";
import { Action } from "../controls/Action.tsx";
import { Avatar } from "../controls/Avatar.tsx";
import { type Edit, nullIfEmptied } from "../controls/changes.ts";
import type { Fields } from "../controls/fields.ts";
import { Text, Tick } from "../controls/Inputs.tsx";
import { change } from "../server/cache.ts";
import type { Person } from "../server/calls.ts";

const AVATAR_PIXELS = 192;

export function EditProfile({ person }: { person: Person }): ReactNode {
  const picture = useRef<HTMLInputElement>(null);
  async function save({ removePicture }: Fields, { changed }: Edit): Promise<void> {
    const file = picture.current?.files?.[0];
    const avatar = file ? await avatarFrom(file) : removePicture ? null : undefined;
    await change("users_profile", { displayName: nullIfEmptied(changed.displayName), avatar }, "users_list");
  }
  return (
    <Action label="Edit profile" title="Your profile" action="Save" look="" run={save}>
      <Text
        label="Display name"
        name="displayName"
        defaultValue={person.displayName}
        maxLength={80}
        autoCapitalize="words"
        hint={`Mentions, approvals and the audit log still use @${person.name}.`}
      />
      <PictureField person={person} input={picture} />
      {person.avatar && <Tick label="Remove my picture" name="removePicture" />}
    </Action>
  );
}

function PictureField({ person, input }: { person: Person; input: RefObject<HTMLInputElement | null> }): ReactNode {
  const [preview, setPreview] = useState<string>();
  async function show(file: File | undefined): Promise<void> {
    // Saving says why a file cannot be read.
    setPreview(file && (await avatarFrom(file).catch(() => undefined)));
  }
  return (
    <div className="picture-field">
      {preview ? (
        <img className="avatar" src={`data:image/jpeg;base64,${preview}`} alt="Preview" />
      ) : (
        <Avatar name={person.name} />
      )}
      <Text
        label="Picture"
        type="file"
        accept="image/*"
        ref={input}
        onChange={({ target }) => void show(target.files?.[0])}
        hint="Everyone here can see it."
      />
    </div>
  );
}

/** Returns the middle square of a picture as a small JPEG, in base64. Drawing it anew drops its location and other tags. */
async function avatarFrom(file: File): Promise<string> {
  const image = await createImageBitmap(file).catch(() => {
    throw new Error(`This browser cannot read ${file.name} as a picture. Choose a JPEG, PNG, GIF or WebP file.`);
  });
  const canvas = Object.assign(document.createElement("canvas"), { width: AVATAR_PIXELS, height: AVATAR_PIXELS });
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  const side = Math.min(image.width, image.height);
  const [left, top] = [(image.width - side) / 2, (image.height - side) / 2];
  // JPEG has no transparency, and would show it as black.
  context.fillStyle = "white";
  context.fillRect(0, 0, AVATAR_PIXELS, AVATAR_PIXELS);
  context.imageSmoothingQuality = "high";
  context.drawImage(image, left, top, side, side, 0, 0, AVATAR_PIXELS, AVATAR_PIXELS);
  return canvas.toDataURL("image/jpeg", 0.9).replace(/^.*,/, "");
}
