(* Frames to and from the host, the Python process that runs the task. frames.py gives their bytes. *)
signature FRAME =
sig
  type field = Word8ArraySlice.slice

  val fromString : string -> field
  val toString : field -> string

  (* Numbers are in decimal. *)
  val fromInt : int -> field
  val toInt : field -> int

  (* The nth 32-bit word of a received field. *)
  val word : field * int -> int

  val send : string * field list -> unit

  (* Reads the next verb and its fields into the buffer, where they last until it is used again. *)
  val receive : Buffer.buffer -> string * field list

  (* Tells the host, without a frame, which record of its request is being worked on: ~1 for none. *)
  val mark : int -> unit

  (* Ends the process over a fault that the job's own handlers must not catch. *)
  val abort : string -> 'a
end

structure Frame :> FRAME =
struct
  structure Slice = Word8ArraySlice

  type field = Slice.slice

  val headerSize = 12
  val sizeLimit = 0x7fff0000

  fun abort reason =
    (TextIO.output (TextIO.stdErr, "mloop: " ^ reason ^ "\n"); Platform.exit OS.Process.failure)

  (* Found on first use, because Poly/ML evaluates this structure when it compiles it. *)
  val link = ref NONE

  fun connect () =
    let
      val setting = getOpt (OS.Process.getEnv "MLOOP_SML_LINK", "")
      val descriptor = Posix.FileSys.wordToFD o SysWord.fromInt
    in
      case List.mapPartial Int.fromString (String.tokens Char.isSpace setting) of
        [input, output, marks] =>
          {input = descriptor input, output = descriptor output, mark = Platform.marker marks}
      | _ => abort "this program is part of a job: start it with mloop run"
    end

  fun host () =
    case !link of
      SOME connected => connected
    | NONE => (link := SOME (connect ()); host ())

  fun mark index = #mark (host ()) (index + 1)

  fun fromString text =
    let val bytes = Word8Array.array (size text, 0w0)
    in Word8Array.copyVec {src = Byte.stringToBytes text, dst = bytes, di = 0}; Slice.full bytes
    end

  fun toString field = Byte.bytesToString (Slice.vector field)
  fun fromInt number = fromString (String.map (fn #"~" => #"-" | c => c) (Int.toString number))
  fun toInt field = valOf (Int.fromString (toString field))

  fun word (field, index) =
    let val (bytes, start, _) = Slice.base field
    in LargeWord.toIntX (PackWord32Little.subArr (bytes, Int.quot (start, 4) + index))
    end

  fun low32 number = LargeWord.toIntX (LargeWord.andb (number, 0wxffffffff))

  fun checksum body =
    let
      val (bytes, _, length) = Slice.base body
      val words = length div 4
      fun sum (index, total) =
        if index = words then low32 total
        else sum (index + 1, total + Platform.getWord (bytes, index))
    in
      sum (0, 0w0)
    end

  fun seal (length, sum) = low32 (LargeWord.notb (LargeWord.fromInt (length + sum)))
  fun padding length = ~length mod 4

  fun transfer (move, descriptor) slice =
    if Slice.isEmpty slice then ()
    else
      case move (descriptor, slice) handle OS.SysErr _ => 0 of
        0 => Platform.exit OS.Process.failure (* The host has gone, and nobody is left to tell. *)
      | count => transfer (move, descriptor) (Slice.subslice (slice, count, NONE))

  val header = Buffer.new ()
  val outgoing = Buffer.new ()

  fun addField field =
    ( Buffer.addWord (outgoing, Slice.length field)
    ; Buffer.addBytes (outgoing, field)
    ; Slice.modify (fn _ => 0w0) (Buffer.extend (outgoing, padding (Slice.length field)))
    )

  fun send (verb, fields) =
    let
      val () = (Buffer.clear outgoing; app addField (fromString verb :: fields))
      val length = Buffer.size outgoing
      val () = if length > sizeLimit then raise Fail "a record may hold at most 2 GB" else ()
      val sum = checksum (Buffer.contents outgoing)
    in
      Buffer.clear header;
      app (fn number => Buffer.addWord (header, number)) [length, sum, seal (length, sum)];
      app (transfer (Posix.IO.writeArr, #output (host ())) o Buffer.contents) [header, outgoing]
    end

  fun damaged () = abort "a frame from the host is damaged"

  fun fill (buffer, length) =
    ( Buffer.clear buffer
    ; transfer (Posix.IO.readArr, #input (host ())) (Buffer.extend (buffer, length))
    ; Buffer.contents buffer
    )

  fun splitFields body =
    if Slice.isEmpty body then []
    else
      let val length = word (body, 0)
      in
        Slice.subslice (body, 4, SOME length)
        :: splitFields (Slice.subslice (body, 4 + length + padding length, NONE))
      end

  fun receive buffer =
    let
      val head = fill (header, headerSize)
      val (length, sum) = (word (head, 0), word (head, 1))
      val body = if word (head, 2) = seal (length, sum) then fill (buffer, length) else damaged ()
    in
      case (if checksum body = sum then splitFields body else []) handle Subscript => [] of
        verb :: fields => (toString verb, fields)
      | [] => damaged ()
    end
end
