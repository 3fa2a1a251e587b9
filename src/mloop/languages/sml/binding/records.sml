(* Walks through a frame of a mapper's records. *)
signature RECORDS =
sig
  (* Calls f with each row's number, having told the host. *)
  val eachRow : Frame.field -> (int -> unit) -> unit

  (* Calls f on each record of a request. *)
  val app : (string * string -> unit) -> Frame.field list -> unit

  (* The record that f has been given. *)
  val key : unit -> string
  val value : unit -> string
end

structure Records :> RECORDS =
struct
  val frame : (Column.column * Column.column) option ref = ref NONE
  val current = ref 0

  fun eachRow count f =
    let
      val rows = Frame.toInt count
      fun loop row = if row = rows then () else (Frame.mark row; f row; loop (row + 1))
    in
      loop 0
    end

  fun app f [count, keyOffsets, keyBytes, valueOffsets, valueBytes] =
        let
          val keys = Column.fromFields (keyOffsets, keyBytes)
          val values = Column.fromFields (valueOffsets, valueBytes)
        in
          frame := SOME (keys, values);
          eachRow count (fn row => (current := row; f (Column.sub (keys, row), Column.sub (values, row))));
          frame := NONE
        end
    | app _ _ = Frame.abort "a frame of pairs has the wrong fields"

  fun side choose =
    case !frame of
      SOME columns => Column.sub (choose columns, !current)
    | NONE => raise Fail "only mloop_map has an input key and value in MapContext"

  fun key () = side #1
  fun value () = side #2
end
