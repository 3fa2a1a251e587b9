(* A column of strings in a frame: a field of offsets and a field of bytes. When all its strings are
   equal, as the "1"s of a word count are, it has no offsets and holds the string once. *)
signature COLUMN =
sig
  type column

  val empty : column
  val fromFields : Frame.field * Frame.field -> column
  val sub : column * int -> string

  type builder

  val builder : unit -> builder
  val clear : builder -> unit
  val add : builder * string -> unit

  (* The two fields, which last until the builder changes. *)
  val toFields : builder -> Frame.field list
end

structure Column :> COLUMN =
struct
  datatype column = Constant of string | Varied of Frame.field * Frame.field

  val empty = Constant ""

  fun fromFields (offsets, bytes) =
    if Word8ArraySlice.isEmpty offsets then Constant (Frame.toString bytes) else Varied (offsets, bytes)

  fun sub (Constant text, _) = text
    | sub (Varied (offsets, bytes), row) =
        let val (start, stop) = (Frame.word (offsets, row), Frame.word (offsets, row + 1))
        in Frame.toString (Word8ArraySlice.subslice (bytes, start, SOME (stop - start)))
        end

  (* Until a string differs from the first, the buffers stay empty and only repeats is counted up. *)
  type builder = {offsets : Buffer.buffer, bytes : Buffer.buffer, first : string ref, repeats : int ref}

  fun builder () = {offsets = Buffer.new (), bytes = Buffer.new (), first = ref "", repeats = ref 0}
  fun clear ({offsets, bytes, repeats, ...} : builder) = (app Buffer.clear [offsets, bytes]; repeats := 0)
  fun isConstant ({offsets, ...} : builder) = Buffer.size offsets = 0

  fun append ({offsets, bytes, ...} : builder, text) =
    (Buffer.addString (bytes, text); Buffer.addWord (offsets, Buffer.size bytes))

  fun spellOut (column as {offsets, first, repeats, ...} : builder) =
    ( Buffer.addWord (offsets, 0)
    ; while !repeats > 0 do (append (column, !first); repeats := !repeats - 1)
    )

  fun add (column as {first, repeats, ...} : builder, text) =
    if not (isConstant column) then append (column, text)
    else if !repeats = 0 then (first := text; repeats := 1)
    else if text = !first then repeats := !repeats + 1
    else (spellOut column; append (column, text))

  fun toFields (column as {offsets, bytes, first, ...} : builder) =
    [Buffer.contents offsets, if isConstant column then Frame.fromString (!first) else Buffer.contents bytes]
end
