(* The file under a custom reader, fetched from the host a block at a time. *)
signature SPLIT =
sig
  include READER

  val setKeyValue : reader * string * string -> unit

  (* Moves to the first line that starts in the split: the default setUpReader. *)
  val skipPartialLine : unit -> unit

  (* Moves to the start of the split that has these bounds. *)
  val enter : {start : int, stop : int} -> unit

  (* Calls a job's mloop_read until it returns false, and outputs the records. *)
  val readAll : (unit -> bool) -> unit
end

structure Split :> SPLIT =
struct
  type reader = unit

  val byteOrderMark = "\239\187\191"

  val bounds : {start : int, stop : int} option ref = ref NONE
  val position = ref 0
  val consumed = ref 0
  val block = ref ""
  val blockStart = ref 0
  val record : (string * string) option ref = ref NONE

  fun split () =
    case !bounds of
      SOME current => current
    | NONE => raise Fail "Reader works only in the map tasks of a job with useReader"

  fun get () = ignore (split ())
  fun getOffset () = #start (split ())
  fun length () = #stop (split ()) - getOffset ()
  fun getOffsetNow () = (get (); !position)
  fun getBytes_read () = !consumed

  fun seekHdfs offset =
    if offset < 0 then raise Fail "Reader cannot seek to a negative offset" else (get (); position := offset)

  fun updateOffset_bytesConsumed (offset, count) = (seekHdfs offset; consumed := count)
  fun setKeyValue ((), key, value) = record := SOME (key, value)

  (* Some of the bytes from the position on: none only at the end of the file. *)
  fun ahead () =
    ( if !position >= !blockStart andalso !position < !blockStart + size (!block) then ()
      else (block := Host.ask "input" [Int.toString (!position)]; blockStart := !position)
    ; Substring.extract (!block, !position - !blockStart, NONE)
    )

  fun advance count = position := !position + count

  (* Consumes bytes until the file ends, or until choose takes less than it is offered. *)
  fun gather choose =
    let
      fun loop pieces =
        let
          val offered = ahead ()
          val piece = choose offered
        in
          advance (Substring.size piece);
          if Substring.isEmpty offered orelse Substring.size piece < Substring.size offered
          then Substring.concat (rev (piece :: pieces))
          else loop (piece :: pieces)
        end
    in
      loop []
    end

  fun skip byte = if Substring.first (ahead ()) = SOME byte then advance 1 else ()

  fun readLine () =
    let
      val start = getOffsetNow ()
      val line = gather (Substring.takel (fn c => c <> #"\n" andalso c <> #"\r"))
    in
      skip #"\r";
      skip #"\n";
      consumed := !position - start;
      if start = 0 andalso String.isPrefix byteOrderMark line
      then String.extract (line, size byteOrderMark, NONE)
      else line
    end

  fun read count =
    let
      val stop = getOffsetNow () + count
      fun wanted some = Substring.slice (some, 0, SOME (Int.min (stop - !position, Substring.size some)))
      val bytes = gather wanted
    in
      consumed := size bytes;
      bytes
    end

  fun skipPartialLine () =
    if getOffset () = 0 then () else (seekHdfs (getOffset () - 1); ignore (readLine ()))

  fun enter (current as {start, ...}) =
    (bounds := SOME current; block := ""; updateOffset_bytesConsumed (start, 0); Frame.mark start)

  fun readAll readRecord =
    let
      val from = !position
      val () = (record := NONE; Frame.mark from)
      val more = readRecord ()
    in
      (* A reader may set the split's last record and return false in one call. One that sets a
         record first and then finds itself past the split's end does not mean it. *)
      if more orelse (from < #stop (split ()) andalso !position > from)
      then Option.app Output.add (!record)
      else ();
      if more then readAll readRecord else ()
    end
end
