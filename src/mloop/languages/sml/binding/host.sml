(* Questions that the host answers at once: parameters and files. services.py is the other side. *)
signature HOST =
sig
  (* Calls a service with arguments, and returns its results or raises OS.SysErr. *)
  val call : string -> string list -> string list

  (* The same for a service with one result, or with none. *)
  val ask : string -> string list -> string
  val tell : string -> string list -> unit

  (* The same for a service with at most one result, which is remembered until forget is called,
     since a job may ask once per record. *)
  val lookUp : string -> string list -> string option
  val forget : unit -> unit
end

structure Host :> HOST =
struct
  val reply = Buffer.new ()

  fun call service arguments =
    ( Frame.send ("call", map Frame.fromString (service :: arguments))
    ; case Frame.receive reply of
        ("result", fields) => map Frame.toString fields
      | ("error", [message, errno]) =>
          raise OS.SysErr
            ( Frame.toString message
            , case Frame.toInt errno of
                0 => NONE
              | number => SOME (Posix.Error.fromWord (SysWord.fromInt number))
            )
      | (verb, _) => Frame.abort ("the host answered a call with " ^ verb)
    )

  fun ask service arguments = hd (call service arguments)
  fun tell service arguments = ignore (call service arguments)

  val known : ((string * string list) * string option) list ref = ref []

  fun forget () = known := []

  fun lookUp service arguments =
    case List.find (fn (question, _) => question = (service, arguments)) (!known) of
      SOME (_, result) => result
    | NONE =>
        let val result = Option.map #1 (List.getItem (call service arguments))
        in known := ((service, arguments), result) :: !known; result
        end
end
