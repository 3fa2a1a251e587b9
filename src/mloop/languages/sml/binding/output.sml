(* The pairs and counts that a job produces, gathered into frames. *)
signature OUTPUT =
sig
  (* Who may emit: nobody, a mapper, the combiner of one key, or the reducer of the group that
     has this number in its frame. A reducer's pairs are sent with that number. *)
  datatype rule = Closed | AnyKey | OnlyKey of string | FromGroup of int

  val allow : rule -> unit

  (* Adds a pair if the rule allows it, and raises Fail otherwise. *)
  val write : string * string -> unit

  (* The same, unless a writer has been set: then that gets the pair, to write what it likes. *)
  val emit : string * string -> unit
  val setWriter : (string * string -> unit) -> unit

  (* Adds a key and a value to a named output, if a mapper or a reducer is running. *)
  val emitNamed : string * string * string -> unit

  (* Adds a pair whatever the rule. *)
  val add : string * string -> unit

  val increment : string * int -> unit

  (* Sends whatever has been gathered. *)
  val flush : unit -> unit
end

structure Output :> OUTPUT =
struct
  datatype rule = Closed | AnyKey | OnlyKey of string | FromGroup of int

  val frameSize = 1000000
  val countersHeld = 64

  val rule = ref Closed
  val keys = Column.builder ()
  val values = Column.builder ()
  val origins = Buffer.new ()
  val rows = ref 0
  val bytes = ref 0
  val counters : (string * int ref) list ref = ref []

  fun allow next = rule := next

  fun sendPairs () =
    if !rows = 0 then ()
    else
      ( Frame.send
          ( "pairs"
          , Frame.fromInt (!rows) :: Column.toFields keys @ Column.toFields values @ [Buffer.contents origins]
          )
      ; app Column.clear [keys, values]
      ; Buffer.clear origins
      ; rows := 0
      ; bytes := 0
      )

  fun add (key, value) =
    ( Column.add (keys, key)
    ; Column.add (values, value)
    ; rows := !rows + 1
    ; bytes := !bytes + size key + size value + 8
    ; if !bytes >= frameSize then sendPairs () else ()
    )

  type named =
    {name : string, keys : Column.builder, values : Column.builder, rows : int ref, bytes : int ref}

  val outputs : named list ref = ref []

  fun sendNamed ({name, keys, values, rows, bytes} : named) =
    if !rows = 0 then ()
    else
      ( Frame.send
          ( "named"
          , [Frame.fromString name, Frame.fromInt (!rows)] @ Column.toFields keys @ Column.toFields values
            @ [Frame.fromString ""]
          )
      ; app Column.clear [keys, values]
      ; rows := 0
      ; bytes := 0
      )

  fun outputNamed name =
    case List.find (fn output : named => #name output = name) (!outputs) of
      SOME output => output
    | NONE =>
        let
          val output =
            {name = name, keys = Column.builder (), values = Column.builder (), rows = ref 0, bytes = ref 0}
        in
          outputs := output :: !outputs; output
        end

  fun emitNamed (name, key, value) =
    let val output as {keys, values, rows, bytes, ...} = outputNamed name
    in
      case !rule of
        OnlyKey _ => raise Fail "a combiner cannot call Outputs.emit, because it may run any number of times"
      | Closed => raise Fail "only mloop_map, mloop_reduce and mloop_write may call Outputs.emit"
      | _ => ();
      Column.add (keys, key);
      Column.add (values, value);
      rows := !rows + 1;
      bytes := !bytes + size key + size value + 8;
      if !bytes >= frameSize then sendNamed output else ()
    end

  fun write (key, value) =
    ( case !rule of
        AnyKey => ()
      | FromGroup group => Buffer.addWord (origins, group)
      | OnlyKey own =>
          if key = own then ()
          else
            raise Fail ("a combiner must keep its key, but this one emitted \"" ^ String.toString key ^ "\"")
      | Closed => raise Fail "only mloop_map, mloop_combine, mloop_reduce and mloop_write may emit"
    ; add (key, value)
    )

  val writer : (string * string -> unit) option ref = ref NONE

  fun setWriter f = writer := SOME f

  fun emit pair =
    case !writer of
      NONE => write pair
    | SOME f => f pair

  fun sendCounters () =
    ( app (fn (name, total) => Frame.send ("count", [Frame.fromString name, Frame.fromInt (!total)]))
        (rev (!counters))
    ; counters := []
    )

  fun increment (name, amount) =
    case List.find (fn (known, _) => known = name) (!counters) of
      SOME (_, total) => total := !total + amount
    | NONE =>
        ( if length (!counters) = countersHeld then sendCounters () else ()
        ; counters := (name, ref amount) :: !counters
        )

  fun flush () = (sendPairs (); app sendNamed (!outputs); sendCounters ())
end
